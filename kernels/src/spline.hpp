#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "core/calibration.hpp"

namespace beadloop::kernels {

/// What the four coefficients that shape one interval of a cubic B-spline count for.
struct Weights {
  float w0, w1, w2, w3;
};

inline Weights spline_weights(float t) {
  const float s = 1 - t;
  return {s * s * s / 6, (0.5F * t - 1) * t * t + 2.0F / 3, (0.5F * s - 1) * s * s + 2.0F / 3, t * t * t / 6};
}

/// A place on a uniform cubic B-spline: the first of the four coefficients that count there, and how far
/// into its interval it is.
struct SplinePlace {
  int first = 0;
  float t = 0;

  /// `stride` steps from one coefficient to the next.
  [[nodiscard]] float value(const float* coefficients, std::ptrdiff_t stride = 1) const {
    const float* c = coefficients + first * stride;
    const Weights w = spline_weights(t);
    return w.w0 * c[0] + w.w1 * c[stride] + w.w2 * c[2 * stride] + w.w3 * c[3 * stride];
  }
};

/// `z` counts intervals from the lowest height.
inline SplinePlace axial_place(int intervals, double z) {
  const int first = std::clamp(static_cast<int>(z), 0, intervals - 1);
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

/// A bead's radial profile at one height, as a row that starts with its mirrored coefficients.
struct Profile {
  std::vector<float> value;

  /// Even in r, and constant beyond the grid.
  [[nodiscard]] float at(const SplineGrid& grid, double r_px) const {
    return radial_place(static_cast<float>(std::min(std::abs(r_px), grid.radius_px()) / grid.radial_step_px))
        .value(value.data());
  }

  /// `surface` is [z knot][radial knot].
  Profile(const SplineGrid& grid, std::span<const float> surface, double z) {
    const SplinePlace place = axial_place(grid.z_intervals, z);
    for (int i = 0; i < grid.radial_knots + kMirrored; ++i)
      value.push_back(place.value(&surface[unmirrored(i)], grid.radial_knots));
  }
};

}  // namespace beadloop::kernels
