#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/position.hpp"

namespace beadloop {

/// No calibration ends closer to the centre than this.
inline constexpr double kLeastRadiusPx = 5;

/// The knots of the cubic B-spline surface I(r, z) that all beads of a calibration share.
/// Radial coefficient j sits at (j + 1/2) * radial_step_px and is mirrored about r = 0.
/// Axial coefficient i sits at z_min_um + (i - 1) * z_step_um().
struct SplineGrid {
  double radial_step_px = 0;
  int radial_knots = 0;
  double z_min_um = 0;
  double z_max_um = 0;
  int z_intervals = 0;

  [[nodiscard]] int z_knots() const { return z_intervals + 3; }
  [[nodiscard]] double z_step_um() const { return (z_max_um - z_min_um) / z_intervals; }
  /// How far from the centre the surface is defined.
  [[nodiscard]] double radius_px() const { return (radial_knots - 2) * radial_step_px; }
  bool operator==(const SplineGrid&) const = default;
};

/// What one bead looks like, in camera counts.
struct BeadModel {
  /// Spline coefficients, [z_knots][radial_knots].
  std::vector<float> intensity;
  /// A pixel's variance is noise_gain * (intensity + noise_offset). The gain is 0 for an imported table.
  float noise_gain = 0;
  float noise_offset = 0;
  /// The mean of residual^2 / (intensity + noise_offset) in the stack, at each of z_intervals + 1 heights.
  std::vector<float> residual;
  /// Why the bead could not be calibrated. Such a bead keeps its number and is always lost.
  std::string failure;

  [[nodiscard]] bool usable() const { return failure.empty(); }
  bool operator==(const BeadModel&) const = default;
};

/// The beads to track. Without models there is no z, and x and y come from symmetry.
struct Calibration {
  int roi_px = 0;
  std::vector<Point> beads;
  SplineGrid grid;
  /// One for each bead, or none.
  std::vector<BeadModel> models;
  /// Names this calibration in datagrams; 0 when there are no models.
  std::uint32_t id = 0;

  [[nodiscard]] bool has_z() const { return !models.empty(); }
};

}  // namespace beadloop
