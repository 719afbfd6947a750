#include "summaries.hpp"

#include <algorithm>
#include <cmath>

#include "core/median.hpp"
#include "kernels/bound.hpp"

namespace beadloop {
namespace {

BeadSummary summary_of(const Calibration& calibration, const BeadModel& model, const ErrorScale& scale) {
  if (!model.usable()) return {};
  const SplineGrid& grid = calibration.grid;
  BeadSummary summary{grid.z_min_um + model.unusable_below_um, grid.z_max_um - model.unusable_above_um};
  const std::vector<Bound> bounds = bounds_of(grid, model, calibration.roi_px, 1, scale);
  std::vector<double> across;
  std::vector<double> along;
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    const double beyond_um =
        std::max(summary.lowest_um - bounds[i].z_um, bounds[i].z_um - summary.highest_um);
    if (beyond_um > 0.5 * grid.z_step_um()) continue;
    const double misfit = std::sqrt(std::max(model.residual[i] / model.noise_gain, 1.0F));
    across.push_back(misfit * bounds[i].sigma_xy_px);
    along.push_back(misfit * bounds[i].sigma_z_um);
  }
  summary.typical_xy_px = median(across);
  summary.typical_z_um = median(along);
  summary.worst_z_um = std::ranges::max(along);
  return summary;
}

}  // namespace

std::vector<BeadSummary> summaries_of(const Calibration& calibration) {
  const ErrorScale scale(calibration);
  std::vector<BeadSummary> summaries;
  summaries.reserve(calibration.models.size());
  for (const BeadModel& model : calibration.models)
    summaries.push_back(summary_of(calibration, model, scale));
  return summaries;
}

}  // namespace beadloop
