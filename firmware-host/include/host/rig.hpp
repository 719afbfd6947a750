#pragma once

#include <span>

#include "core/calibration.hpp"
#include "core/parallel.hpp"
#include "sim/scene.hpp"

namespace beadloop {

/// A calibration for all beads of a simulated scene. Unless a pattern is fixed on the sensor, their looks
/// repeat, so a few are calibrated from a rendered stack and each of the others gets a copy of one of those
/// models.
Calibration calibrate_scene(const sim::Scene& scene, const FilterChain& filters = {},
                            const ProgressFn& progress = {});

/// The dark and gain filters for a simulated sensor, from its own dark and flat frames.
FilterChain correction_for(const sim::Scene& scene);

/// A calibration through that correction and then `filters`. Corrected sensors are alike, so a small one
/// stands in for the scene's, whose stack could take many minutes to render.
Calibration calibrate_corrected(const sim::Scene& scene, const FilterChain& filters,
                                const ProgressFn& progress = {});

/// Sums up how far positions are from the simulator's truth. No offset is taken out.
class Scorecard {
 public:
  /// The scene must outlive it.
  explicit Scorecard(const sim::Scene& scene) : scene_(&scene) {}

  void add(std::span<const Position> positions, std::span<const sim::Place> truth);

  [[nodiscard]] double valid_share() const;
  // Root mean squares over the valid positions.
  [[nodiscard]] sim::Place error() const { return root_mean(error2_); }
  [[nodiscard]] sim::Place error_over_bound() const { return root_mean(over_bound2_); }
  [[nodiscard]] sim::Place error_over_sigma() const { return root_mean(over_sigma2_); }

 private:
  [[nodiscard]] sim::Place root_mean(const sim::Place& squares) const;

  const sim::Scene* scene_;
  double seen_ = 0;
  double valid_ = 0;
  sim::Place error2_, over_bound2_, over_sigma2_;
};

}  // namespace beadloop
