#pragma once

#include <algorithm>
#include <vector>

namespace beadloop {

/// The upper of the two middle values if their number is even, and 0 if there is none.
template <class Number>
Number median(std::vector<Number> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return values.empty() ? Number{} : *middle;
}

}  // namespace beadloop
