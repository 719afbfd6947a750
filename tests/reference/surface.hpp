#pragma once

#include <algorithm>
#include <cmath>

#include "core/calibration.hpp"

namespace beadloop::reference {

inline double b_spline(double distance) {
  const double d = std::abs(distance);
  return (std::pow(std::max(2 - d, 0.0), 3) - 4 * std::pow(std::max(1 - d, 0.0), 3)) / 6;
}

/// One of a calibration's surfaces, straight from the definition in docs/formats.md.
inline double surface(const SplineGrid& grid, const float* coefficients, double r_px, double z_um) {
  const double u = r_px / grid.radial_step_px - 0.5;
  const double v = (z_um - grid.z_min_um) / grid.z_step_um() + 1;
  const int first_i = static_cast<int>(std::floor(v)) - 1;
  const int first_j = static_cast<int>(std::floor(u)) - 1;
  double sum = 0;
  for (int i = first_i; i < first_i + 4; ++i) {
    for (int j = first_j; j < first_j + 4; ++j) {
      const int column = std::min(j < 0 ? -1 - j : j, grid.radial_knots - 1);
      const int row = std::clamp(i, 0, grid.z_knots() - 1);
      sum += coefficients[row * grid.radial_knots + column] * b_spline(v - i) * b_spline(u - j);
    }
  }
  return sum;
}

inline double intensity(const SplineGrid& grid, const BeadModel& model, double r_px, double z_um) {
  return surface(grid, model.intensity.data(), r_px, z_um);
}

/// The same with the angular terms.
inline double intensity(const SplineGrid& grid, const BeadModel& model, double dx, double dy, double z_um) {
  const double r_px = std::hypot(dx, dy);
  double sum = intensity(grid, model, r_px, z_um);
  for (std::size_t k = 0; k * grid.coefficients() < model.angular.size(); ++k) {
    const std::size_t order = k / 2 + 1;
    const double angle = static_cast<double>(order) * std::atan2(dy, dx);
    sum += surface(grid, &model.angular[k * grid.coefficients()], r_px, z_um) *
           std::pow(r_px / std::hypot(r_px, 2 * grid.radial_step_px), order) *
           (k % 2 == 0 ? std::cos(angle) : std::sin(angle));
  }
  return sum;
}

/// The cubic B-spline plus a 42nd of its second derivative.
inline double o_moms(double distance) {
  const double d = std::abs(distance);
  return b_spline(d) + (std::max(2 - d, 0.0) - 4 * std::max(1 - d, 0.0)) / 22;
}

/// A learnt image, straight from the definition in docs/formats.md.
inline double learnt_image(const SplineGrid& grid, const LearntImage& image, int roi_px, double dx, double dy,
                           double z_um) {
  const int side = image_side(roi_px);
  const double at[3] = {dx + 0.5 * side, dy + 0.5 * side,
                        (z_um - grid.z_min_um) / (grid.z_max_um - grid.z_min_um) * image.z_intervals + 1};
  int first[3];
  double weights[3][4];
  for (int axis = 0; axis < 3; ++axis) {
    first[axis] = static_cast<int>(std::floor(at[axis])) - 1;
    for (int i = 0; i < 4; ++i) weights[axis][i] = (axis < 2 ? o_moms : b_spline)(at[axis] - first[axis] - i);
  }
  double sum = 0;
  for (int i = 0; i < 64; ++i) {
    const int index = ((first[2] + i / 16) * side + first[1] + i / 4 % 4) * side + first[0] + i % 4;
    sum += image.coefficients.at(index) * weights[0][i % 4] * weights[1][i / 4 % 4] * weights[2][i / 16];
  }
  return image.unit * sum;
}

}  // namespace beadloop::reference
