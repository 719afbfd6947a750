#pragma once

#include <span>
#include <vector>

namespace beadloop {

struct AllanPoint {
  /// How many frames each mean spans.
  std::size_t frames;
  double variance;
  /// How many pairs of such means there were. They overlap.
  std::size_t pairs;
};

/// The overlapping Allan variance of evenly spaced values, for 1, 2, 4 ... frames up to `most_frames`. A NaN
/// is a missing value; a mean that lacks more than a tenth of its values is left out.
std::vector<AllanPoint> allan_variance(std::span<const double> values, std::size_t most_frames);

}  // namespace beadloop
