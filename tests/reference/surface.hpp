#pragma once

#include <algorithm>
#include <cmath>

#include "core/calibration.hpp"

namespace beadloop::reference {

inline double b_spline(double distance) {
  const double d = std::abs(distance);
  return (std::pow(std::max(2 - d, 0.0), 3) - 4 * std::pow(std::max(1 - d, 0.0), 3)) / 6;
}

/// A calibration's I(r, z), straight from the definition in docs/files.md.
inline double intensity(const SplineGrid& grid, const BeadModel& model, double r_px, double z_um) {
  const double u = r_px / grid.radial_step_px - 0.5;
  const double v = (z_um - grid.z_min_um) / grid.z_step_um() + 1;
  const int first_i = static_cast<int>(std::floor(v)) - 1;
  const int first_j = static_cast<int>(std::floor(u)) - 1;
  double sum = 0;
  for (int i = first_i; i < first_i + 4; ++i) {
    for (int j = first_j; j < first_j + 4; ++j) {
      const int column = std::min(j < 0 ? -1 - j : j, grid.radial_knots - 1);
      const int row = std::clamp(i, 0, grid.z_knots() - 1);
      sum += model.intensity[row * grid.radial_knots + column] * b_spline(v - i) * b_spline(u - j);
    }
  }
  return sum;
}

}  // namespace beadloop::reference
