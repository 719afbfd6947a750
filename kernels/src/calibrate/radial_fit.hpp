#pragma once

#include <Eigen/Core>

#include "calibrate/noise_fit.hpp"
#include "calibrate/profile_equations.hpp"
#include "core/calibration.hpp"
#include "core/image.hpp"

namespace beadloop::kernels {

/// Where a bead is in its region, and how the light slopes across it, as a fraction per pixel.
struct Pose {
  Point centre;
  double tilt_x = 0;
  double tilt_y = 0;
};

/// One frame of one bead as a radial spline.
struct RadialFit {
  Pose pose;
  Eigen::VectorXd coefficients;
  /// The spline's normal matrix, as ProfileEquations has it.
  Eigen::MatrixXd band;
  double mean = 0;
  /// Whether the spline explains more of the region than chance would.
  bool has_rings = false;
};

/// Fits the profile, the centre and the tilt together. `start` must be within a ring's width of the centre.
/// A frame that has rings is added to `noise`.
RadialFit fit_radial(const ImageView& region, Point start, const SplineGrid& grid, NoiseFit& noise);

/// The brightest value that two pixels, one above the other, both reach. Hot pixels and timestamps do not.
float brightest_feature(const ImageView& region);

/// Calls visit(index, dx, dy, r) for each pixel of a square region that the grid covers.
template <class Visit>
void for_each_pixel(int roi_px, Point centre, const SplineGrid& grid, Visit&& visit) {
  const auto radius = static_cast<float>(grid.radius_px());
  for (int y = 0; y < roi_px; ++y) {
    const auto dy = static_cast<float>(y - centre.y_px);
    for (int x = 0; x < roi_px; ++x) {
      const auto dx = static_cast<float>(x - centre.x_px);
      const float r = std::sqrt(dx * dx + dy * dy + 1e-12F);
      if (r < radius) visit(y * roi_px + x, dx, dy, r);
    }
  }
}

}  // namespace beadloop::kernels
