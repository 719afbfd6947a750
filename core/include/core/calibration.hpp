#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "core/filter.hpp"
#include "core/position.hpp"

namespace beadloop {

/// No calibration ends closer to the centre than this.
inline constexpr double kLeastRadiusPx = 5;

/// A bead may be this share of its region off the region's centre before the region moves.
inline constexpr double kRegionSlack = 1.0 / 16;
/// The scale of z is judged over a step of this size, which is usual for one molecule.
inline constexpr double kScaleStepUm = 0.2;
inline constexpr int kMaxNeighbours = 3;
/// A smaller region has no room for the disc on which a bead with an angle is fitted.
inline constexpr int kMinRoiForAnglePx = 32;
/// Along z, in a learnt image.
inline constexpr int kMaxImageIntervals = 64;

/// The knots across a learnt image. They cover a region whose bead is off centre by all its slack, with two
/// to spare for the spline, and are a multiple of four.
constexpr int image_side(int roi_px) {
  const int reach_px = static_cast<int>(0.5 * (roi_px - 1) + kRegionSlack * roi_px) + 2;
  return (2 * reach_px + 5) / 4 * 4;
}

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
  [[nodiscard]] std::size_t coefficients() const {
    return static_cast<std::size_t>(z_knots()) * radial_knots;
  }
  /// How far from the centre the surface is defined.
  [[nodiscard]] double radius_px() const { return (radial_knots - 2) * radial_step_px; }
  bool operator==(const SplineGrid&) const = default;
};

/// A cubic spline in x, y and z with a knot for each pixel. docs/formats.md defines it.
struct LearntImage {
  /// Over the calibration's whole range.
  int z_intervals = 0;
  /// The camera counts that a coefficient of 1 stands for.
  float unit = 0;
  /// [z_intervals + 3][image_side][image_side], with the bead at image_side / 2.
  std::vector<std::int16_t> coefficients;

  [[nodiscard]] bool empty() const { return coefficients.empty(); }
  bool operator==(const LearntImage&) const = default;
};

/// Another bead whose rings reach into a bead's region.
struct NeighbourModel {
  /// Where its centre was, from the bead's.
  float x_px = 0;
  float y_px = 0;
  /// What it adds to the bead's image.
  LearntImage image;

  bool operator==(const NeighbourModel&) const = default;
};

/// How a bead's image changes as it turns.
struct Turning {
  /// The part of BeadModel::image that turns with the bead. It is empty unless the bead has an angle.
  LearntImage image;
  /// Where its gradients pass closest to, which is where a search first finds it: [z_intervals + 1][x, y],
  /// from the bead at the angle of its stack.
  std::vector<float> centre_px;
  /// The point about which it turns, likewise. That is the position which is reported.
  float pivot_x_px = 0;
  float pivot_y_px = 0;
  /// Optics that are not round also distort a marker, by an amount that changes as it goes round. That moves
  /// the fitted z by these times the cosine and the sine of the angle, and of twice the angle.
  std::array<float, 4> sway_um{};
  /// What the error bars are multiplied by, for the part of its image that is neither fixed nor turning.
  float widening = 1;
  /// The standard error of the angle in one frame, at the stack's light.
  float sigma_rad = 0;
  /// The standard error of the pivot, in x and in y.
  float sigma_pivot_px = 0;
  /// Whether a film of a turn was given.
  bool filmed = false;

  bool operator==(const Turning&) const = default;
};

/// What one bead looks like, in camera counts.
struct BeadModel {
  /// The round part of its image: spline coefficients, [z_knots][radial_knots].
  std::vector<float> intensity;
  /// A pixel's variance is noise_gain * (intensity + noise_offset). The gain is 0 for an imported table.
  float noise_gain = 0;
  float noise_offset = 0;
  /// The mean of residual^2 / (intensity + noise_offset) in the stack, at each of z_intervals + 1 heights.
  std::vector<float> residual;
  /// Why the bead could not be calibrated. Such a bead keeps its number and is always lost.
  std::string failure;

  // The rest is empty, or 0, where the bead has no need of it or nothing is known.

  /// Its whole image, less level(). A bead that is round needs only `intensity`.
  LearntImage image;
  std::vector<NeighbourModel> neighbours;
  /// The sensor's gains, [image_side][image_side]. They multiply intensity + noise_offset. The one at
  /// image_side / 2 is for the pixel nearest to the bead's listed position.
  std::vector<float> gains;
  /// Format versions 2 and 3 have this in place of `image`: coefficients like those of `intensity`, for a
  /// pair of surfaces for each order m from 1. They are multiplied by the real and imaginary part of ((dx + i
  /// dy) / sqrt(r^2 + (2 * radial_step_px)^2))^m, and added to it.
  std::vector<float> angular;
  /// And this in place of `gains`: factors that take the sensor's fixed pattern out of the pixels,
  /// [roi_px][roi_px]. The one at [roi_px / 2][roi_px / 2] is for the pixel nearest to the bead's listed
  /// position.
  std::vector<float> backdrop;
  /// How far the rings' centre is from the bead, [z_intervals + 1][x, y].
  std::vector<float> centre_px;
  /// How much of each end of the grid is of no use for telling z.
  float unusable_below_um = 0;
  float unusable_above_um = 0;
  /// How far away the nearest other bead of the stack was, or infinity if none was near.
  float clearance_px = 0;
  /// The RMS of its own motion along z in the stack, and the standard error that this leaves in a step of
  /// kScaleStepUm, as a share of the step. That is 0 if unknown.
  float wobble_um = 0;
  float scale_error = 0;
  /// How far the sample drifted sideways during the stack.
  float drift_px = 0;
  /// What a user should know about this bead, a line each.
  std::string warnings;
  Turning turning;

  /// The mean of `intensity`.
  [[nodiscard]] float level() const {
    return static_cast<float>(std::accumulate(intensity.begin(), intensity.end(), 0.0) /
                              static_cast<double>(intensity.size()));
  }
  [[nodiscard]] bool usable() const { return failure.empty(); }
  [[nodiscard]] bool has_angle() const { return !turning.image.empty(); }
  bool operator==(const BeadModel&) const = default;
};

/// The beads to track. Without models there is no z, and x and y come from symmetry.
struct Calibration {
  /// This, the grid and the models count filtered pixels.
  int roi_px = 0;
  /// On the sensor.
  std::vector<Point> beads;
  SplineGrid grid;
  /// One for each bead, or none.
  std::vector<BeadModel> models;
  /// Names this calibration in datagrams; 0 when there are no models.
  std::uint32_t id = 0;
  /// What frames go through before the beads are located.
  FilterChain filters;

  [[nodiscard]] bool has_z() const { return !models.empty(); }
  [[nodiscard]] bool has_angles() const { return std::ranges::any_of(models, &BeadModel::has_angle); }
};

}  // namespace beadloop
