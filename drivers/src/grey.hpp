#pragma once

#include <cmath>
#include <type_traits>

namespace beadloop {

/// The grey of a colour pixel, with the weights that JPEG uses.
inline double luma(double red, double green, double blue) {
  return 0.299 * red + 0.587 * green + 0.114 * blue;
}

template <class Pixel>
Pixel rounded(double value) {
  return static_cast<Pixel>(std::is_integral_v<Pixel> ? std::round(value) : value);
}

}  // namespace beadloop
