#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "algorithm/types.h"
#include "core/calibration.hpp"

namespace beadloop::kernels {

/// A place on a uniform cubic B-spline: the first of the four coefficients that count there, and how far
/// into its interval it is.
struct SplinePlace {
  int first = 0;
  float t = 0;

  /// The weighted sum of the four coefficients; `stride` steps from one to the next.
  template <class T>
  [[nodiscard]] T sum(const Weights& w, const T* coefficients, int stride = 1) const {
    const T* c = coefficients + static_cast<std::ptrdiff_t>(first) * stride;
    const std::ptrdiff_t step = stride;
    return w.w0 * c[0] + w.w1 * c[step] + w.w2 * c[2 * step] + w.w3 * c[3 * step];
  }
  template <class T>
  [[nodiscard]] T value(const T* coefficients, int stride = 1) const {
    return sum(spline_weights(t), coefficients, stride);
  }
  /// Per interval.
  template <class T>
  [[nodiscard]] T slope(const T* coefficients, int stride = 1) const {
    return sum(spline_slopes(t), coefficients, stride);
  }
};

/// `z` counts intervals from the lowest height.
inline SplinePlace axial_place(const SplineGrid& grid, double z) {
  const int first = std::clamp(static_cast<int>(z), 0, grid.z_intervals - 1);
  return {first, static_cast<float>(z - first)};
}

/// How many mirrored coefficients precede a row, so that the spline is even in r without a special case.
inline constexpr int kMirrored = 2;

/// A place in a row that starts with its mirrored coefficients.
inline SplinePlace radial_place(float r_knots) {
  const float shifted = r_knots + 0.5F;
  const int first = static_cast<int>(shifted);
  return {first, shifted - static_cast<float>(first)};
}

/// Which stored coefficient stands at `index` of such a row.
inline int unmirrored(int index) {
  return index < kMirrored ? kMirrored - 1 - index : index - kMirrored;
}

/// A bead's radial profile at one height, as rows that start with their mirrored coefficients.
struct Profile {
  std::vector<float> value;
  std::vector<float> z_slope;

  /// Even in r, and constant beyond the grid.
  [[nodiscard]] float at(const SplineGrid& grid, double r_px) const {
    return radial_place(static_cast<float>(std::min(std::abs(r_px), grid.radius_px()) / grid.radial_step_px))
        .value(value.data());
  }

  /// `surface` is [z knot][radial knot].
  Profile(const SplineGrid& grid, std::span<const float> surface, double z) {
    const SplinePlace place = axial_place(grid, z);
    for (int i = 0; i < grid.radial_knots + kMirrored; ++i) {
      value.push_back(place.value(&surface[unmirrored(i)], grid.radial_knots));
      z_slope.push_back(place.slope(&surface[unmirrored(i)], grid.radial_knots));
    }
  }
};

}  // namespace beadloop::kernels
