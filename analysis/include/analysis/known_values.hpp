// Series in which NaN stands for a missing value.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace beadloop {

inline std::size_t count_known(std::span<const double> values) {
  return std::ranges::count_if(values, [](double value) { return !std::isnan(value); });
}

inline double mean_of_known(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += std::isnan(value) ? 0 : value;
  return sum / static_cast<double>(count_known(values));
}

}  // namespace beadloop
