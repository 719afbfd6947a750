#include "engine/summaries.hpp"

#include <algorithm>
#include <cmath>

#include "calibration/bound.hpp"
#include "core/median.hpp"
#include "core/parallel.hpp"

namespace beadloop {
namespace {

BeadSummary summary_of(const Calibration& calibration, std::size_t bead, const ErrorScale& scale) {
  const BeadModel& model = calibration.models[bead];
  if (!model.usable()) return {};
  const SplineGrid& grid = calibration.grid;
  BeadSummary summary{grid.z_min_um + model.unusable_below_um, grid.z_max_um - model.unusable_above_um};
  const std::vector<Bound> bounds = bounds_of(calibration, bead, calibration.roi_px, 1, scale);
  std::vector<double> across;
  std::vector<double> along;
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    const double beyond_um =
        std::max(summary.lowest_um - bounds[i].z_um, bounds[i].z_um - summary.highest_um);
    if (beyond_um > 0.5 * grid.z_step_um()) continue;
    const double misfit = std::sqrt(std::max(model.residual[i] / model.noise_gain, 1.0F));
    across.push_back(misfit * std::max(bounds[i].sigma_x_px, bounds[i].sigma_y_px));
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
  std::vector<BeadSummary> summaries(calibration.models.size());
  parallel_for(std::ssize(summaries),
               [&](std::int64_t i) { summaries[i] = summary_of(calibration, i, scale); });
  return summaries;
}

}  // namespace beadloop
