#include "host/rig.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "drivers/simulator.hpp"
#include "kernels/calibrate.hpp"
#include "kernels/flat_field.hpp"
#include "sim/motion.hpp"

namespace beadloop {
namespace {

/// Just the beads that need calibrating. A filter's map fits only the whole sensor.
sim::Settings with_few_beads(sim::Settings settings, const FilterChain& filters) {
  constexpr int kMostCalibrated = 4;
  const int looks = settings.measured.empty() ? kMostCalibrated : static_cast<int>(settings.measured.size());
  if (std::ranges::none_of(filters, [](const Filter& filter) { return filter.map != nullptr; }))
    settings.beads = std::min(settings.beads, looks);
  return settings;
}

/// Calibrates `few`, and gives its models to the beads of `scene` in turn.
Calibration calibrate_for(const sim::Scene& scene, const sim::Scene& few, const FilterChain& filters,
                          const ProgressFn& progress) {
  const sim::Settings& settings = few.settings();
  SimulatedMovie stack = SimulatedMovie::stack(few);
  Calibration calibration = calibrate(stack, sim::stack_heights(settings), few.anchors(),
                                      filtered_roi(settings.roi, filters), filters, progress);
  for (const BeadModel& model : calibration.models) {
    if (!model.usable()) throw InputError("the simulated bead cannot be calibrated: {}", model.failure);
  }
  calibration.beads = scene.anchors();
  calibration.models.resize(calibration.beads.size());
  for (std::size_t i = settings.beads; i < calibration.models.size(); ++i) {
    calibration.models[i] = calibration.models[i % settings.beads];
  }
  return calibration;
}

}  // namespace

Calibration calibrate_scene(const sim::Scene& scene, const FilterChain& filters, const ProgressFn& progress) {
  if (has_fixed_pattern(scene.settings())) return calibrate_for(scene, scene, filters, progress);
  return calibrate_for(scene, sim::Scene(with_few_beads(scene.settings(), filters)), filters, progress);
}

Calibration calibrate_corrected(const sim::Scene& scene, const FilterChain& filters,
                                const ProgressFn& progress) {
  const sim::Scene few(with_few_beads(scene.settings(), filters));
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
