#pragma once

#include <vector>

#include "sim/settings.hpp"

namespace beadloop::sim {

/// The bright-field image of a sphere: Lorenz-Mie scattering, cut off by the objective's aperture and added
/// to the light that passed by. The lamp has a bandwidth and a size, so distant rings fade.
/// A measured table can stand in for all that.
class Optics {
 public:
  static constexpr float kSamplesPerPx = 16;

  /// The rings fade to nothing at `reach_px`.
  Optics(const Settings& settings, double reach_px);
  Optics(const Settings& settings, double reach_px, const RingTable& table);

  /// Intensity over the background, less 1, from r = 0 to the reach, and 0 for two samples more.
  /// `z_um` may lie a little outside the settings' range. Thread-safe.
  [[nodiscard]] std::vector<float> profile(double z_um) const;

 private:
  double step_um_;
  double first_z_um_;
  /// [plane][sample]
  std::vector<std::vector<float>> planes_;
};

}  // namespace beadloop::sim
