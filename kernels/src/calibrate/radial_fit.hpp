#pragma once

#include <Eigen/Core>
#include <array>
#include <vector>

#include "core/calibration.hpp"
#include "core/image.hpp"

namespace beadloop::kernels {

/// Where a bead is in its region, and how the light slopes across it, as a fraction per pixel.
struct Pose {
  Point centre;
  double tilt_x = 0;
  double tilt_y = 0;
};

/// Pixel variance against intensity, from which the camera's gain follows.
struct NoiseSample {
  double count = 0;
  double intensity = 0;
  double variance = 0;
};
inline constexpr int kNoiseBins = 12;

/// One frame of one bead as a radial spline.
struct RadialFit {
  Pose pose;
  Eigen::VectorXd coefficients;
  /// The diagonal and three superdiagonals of the spline's normal matrix, one in each column.
  Eigen::Matrix<double, Eigen::Dynamic, 4, Eigen::RowMajor> normal;
  double mean = 0;
  /// The share of the region's variance that the spline explains beyond chance, in standard deviations.
  double significance = 0;
  /// Sums, by intensity relative to the mean.
  std::array<NoiseSample, kNoiseBins> noise{};
};

/// Fits the profile, the centre and the tilt together. `start` must be within a ring's width of the centre.
RadialFit fit_radial(const ImageView& region, Point start, const SplineGrid& grid);

/// Few pixels lie near the centre and in the corners. This penalty, on fourth and first differences, decides
/// the spline there and is too weak to matter elsewhere.
Eigen::MatrixXd roughness_penalty(int knots);

/// Calls visit(index, dx, dy, r, light) for each pixel of a square region that the grid covers.
template <class Visit>
void for_each_pixel(int roi_px, const Pose& pose, const SplineGrid& grid, Visit&& visit) {
  const auto radius = static_cast<float>(grid.radius_px());
  for (int y = 0; y < roi_px; ++y) {
    const auto dy = static_cast<float>(y - pose.centre.y_px);
    for (int x = 0; x < roi_px; ++x) {
      const auto dx = static_cast<float>(x - pose.centre.x_px);
      const float r = std::sqrt(dx * dx + dy * dy + 1e-12F);
      if (r < radius)
        visit(y * roi_px + x, dx, dy, r, static_cast<float>(1 + pose.tilt_x * dx + pose.tilt_y * dy));
    }
  }
}

}  // namespace beadloop::kernels
