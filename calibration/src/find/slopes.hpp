#pragma once

#include <Eigen/Core>
#include <cstddef>

namespace beadloop::calibrating {

/// Scharr's gradient at a pixel, in counts a pixel. Its direction stays true for fine rings.
inline Eigen::Vector2f slope_at(const float* p, std::ptrdiff_t width) {
  const float falling = p[width + 1] - p[-width - 1];
  const float rising = p[1 - width] - p[width - 1];
  return Eigen::Vector2f(3 * (falling + rising) + 10 * (p[1] - p[-1]),
                         3 * (falling - rising) + 10 * (p[width] - p[-width])) /
         32;
}

/// The share of a pixel's variance that each of its components passes.
inline constexpr double kSlopeVariance = 0.2305;

}  // namespace beadloop::calibrating
