#pragma once

#include "analysis/known_values.hpp"
#include "analysis/well.hpp"

namespace beadloop {

/// No fit is tried on fewer.
inline constexpr std::size_t kLeastFrames = 128;

/// The standard deviation of a normal distribution over the median of its absolute values.
inline constexpr double kSigmaPerMedian = 1.4826;

/// Leaves just the values that belong to one steady motion, and takes out any jumps between them. The others
/// become NaN. Returns a first guess at the relaxation time, in frames.
double keep_sound_part(std::span<double> values, const Sampling& sampling, Findings& findings);

}  // namespace beadloop
