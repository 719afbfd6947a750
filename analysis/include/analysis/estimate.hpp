#pragma once

#include <cmath>
#include <functional>

#include "core/position.hpp"

namespace beadloop {

inline constexpr double kBoltzmannPnUmPerK = 1.380649e-5;

/// A value and its standard error.
struct Estimate {
  double value = kUnknown;
  double sigma = kUnknown;
};

/// The weighted mean of independent estimates, one for each item. Those that are unknown are left out.
Estimate mean_of(const auto& items, const auto& estimate_of, const auto& weight_of) {
  Estimate sum{0, 0};
  double weights = 0;
  for (const auto& item : items) {
    const Estimate own = std::invoke(estimate_of, item);
    if (std::isnan(own.value)) continue;
    const auto weight = static_cast<double>(std::invoke(weight_of, item));
    sum = {sum.value + weight * own.value, std::hypot(sum.sigma, weight * own.sigma)};
    weights += weight;
  }
  return {sum.value / weights, sum.sigma / weights};
}

/// With equal weights.
Estimate mean_of(const auto& items, const auto& estimate_of) {
  return mean_of(items, estimate_of, [](const auto& /*item*/) { return 1; });
}

}  // namespace beadloop
