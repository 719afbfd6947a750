#pragma once

#include "core/position.hpp"

namespace beadloop {

inline constexpr double kBoltzmannPnUmPerK = 1.380649e-5;

/// A value and its standard error.
struct Estimate {
  double value = kUnknown;
  double sigma = kUnknown;
};

}  // namespace beadloop
