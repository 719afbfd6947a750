#pragma once

#include <span>
#include <vector>

#include "algorithm/passes.h"

namespace beadloop::kernels {

/// Leaves a line as it is.
inline constexpr Recursion kNoRecursion{.own = 1};

/// y[n] = b0 x[n] - a1 y[n-1] - a2 y[n-2], run in either direction or in both. It must be stable.
Recursion recursion_of(std::span<const double> b0_a1_a2, bool forward, bool backward);

/// Within 1e-5 of the sampled Gaussian, and with a sum of 1.
Recursion gaussian_recursion(double sigma_px);

/// The weights of the pixels from n before to n after a pixel, for the least n that leaves out less than
/// 2e-5 of them. Empty if n would exceed `most_reach`.
std::vector<float> response_of(const Recursion& recursion, int most_reach);

}  // namespace beadloop::kernels
