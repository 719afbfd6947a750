#include "engine/scene_calibration.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "calibration/calibrate.hpp"
#include "core/error.hpp"
#include "drivers/simulator.hpp"
#include "kernels/flat_field.hpp"
#include "sim/motion.hpp"

namespace beadloop {
namespace {

/// Just the beads that need calibrating. A sensor's pattern makes no difference once it is `corrected`.
sim::Settings with_few_beads(sim::Settings settings, const FilterChain& filters, bool corrected) {
  constexpr int kMostCalibrated = 4;
  // A filter's map fits only the whole sensor.
  if (std::ranges::any_of(filters, [](const Filter& filter) { return filter.map != nullptr; }))
    return settings;
  const bool all_differ =
      settings.irregular > 0 || settings.neighbour_share > 0 || (has_fixed_pattern(settings) && !corrected);
  if (settings.repeat_beads > 0) {
    settings.beads = std::min(settings.beads, settings.repeat_beads * settings.repeat_beads);
  } else if (!all_differ) {
    const int looks =
        settings.measured.empty() ? kMostCalibrated : static_cast<int>(settings.measured.size());
    settings.beads = std::min(settings.beads, looks);
  }
  return settings;
}

/// Calibrates `few`, and gives each bead of `scene` the model of its twin there.
Calibration calibrate_for(const sim::Scene& scene, const sim::Scene& few, const FilterChain& filters,
                          const ProgressFn& progress) {
  const sim::Settings& settings = few.settings();
  SimulatedMovie stack = SimulatedMovie::stack(few);
  SimulatedMovie turn = SimulatedMovie::turn(few);
  Calibration calibration =
      calibrate(stack, sim::stack_heights(settings), few.anchors(), filtered_roi(settings.roi, filters),
                filters, progress, sim::turns(settings) ? &turn : nullptr);
  // A neighbour may spoil a bead in a small region. That is a result: the bead is then never valid.
  const bool may_lose_some =
      !few.layout().neighbours.empty() && std::ranges::any_of(calibration.models, &BeadModel::usable);
  for (const BeadModel& model : calibration.models) {
    if (!model.usable() && !may_lose_some)
      throw InputError("the simulated bead cannot be calibrated: {}", model.failure);
  }
  if (settings.beads == scene.settings().beads) return calibration;

  const std::vector<Point> places = std::exchange(calibration.beads, {});
  const std::vector<BeadModel> models = std::exchange(calibration.models, {});
  for (std::size_t i = 0; i < scene.anchors().size(); ++i) {
    const std::size_t twin = scene.layout().kinds[i] % models.size();
    const Point& from = few.anchors()[twin];
    const Point& to = scene.anchors()[i];
    calibration.beads.push_back({places[twin].x_px + std::round(to.x_px - from.x_px),
                                 places[twin].y_px + std::round(to.y_px - from.y_px)});
    calibration.models.push_back(models[twin]);
  }
  return calibration;
}

}  // namespace

Calibration calibrate_scene(const sim::Scene& scene, const FilterChain& filters, const ProgressFn& progress) {
  const sim::Settings few = with_few_beads(scene.settings(), filters, false);
  if (few.beads == scene.settings().beads) return calibrate_for(scene, scene, filters, progress);
  return calibrate_for(scene, sim::Scene(few), filters, progress);
}

Calibration calibrate_corrected(const sim::Scene& scene, const FilterChain& filters,
                                const ProgressFn& progress) {
  const sim::Scene few(with_few_beads(scene.settings(), filters, true));
  FilterChain chain = correction_for(few);
  chain.insert(chain.end(), filters.begin(), filters.end());
  Calibration calibration = calibrate_for(scene, few, chain, progress);
  if (few.settings().beads < scene.settings().beads)
    std::ranges::copy(correction_for(scene), calibration.filters.begin());
  return calibration;
}

FilterChain correction_for(const sim::Scene& scene) {
  BlankMovie darks(scene, false);
  BlankMovie flats(scene, true);
  const PixelMap dark = mean_frame(darks, {});
  const PixelMap gains = gains_of(dark, mean_frame(flats, {}), scene.format().full_scale);
  return parse_filters({"dark:dark", "gain:gains"},
                       [&](const std::string& name) { return name == "dark" ? dark : gains; });
}

}  // namespace beadloop
