#pragma once

#include <functional>
#include <vector>

#include "core/filter.hpp"

namespace beadloop::kernels {

/// What a chain makes of a sensor's independent noise.
class FilteredNoise {
 public:
  explicit FilteredNoise(const FilterChain& chain);

  /// How many filtered pixels count as one: the sum of the squared correlations with a pixel. It is exactly 1
  /// if they are as good as independent, and then nothing else here may be used.
  [[nodiscard]] float grain() const { return grain_; }

  /// A sample with a variance of 1, which repeats.
  [[nodiscard]] float at(int x, int y) const { return sample_[y % side_ * side_ + x % side_]; }
  /// Its standard deviation, for light of 1 with noise of 1.
  [[nodiscard]] float strength() const { return strength_; }

  /// The middle of a filtered square image, whose light is given at filtered pixels from its centre.
  [[nodiscard]] std::vector<float> filtered(int side,
                                            const std::function<float(float x, float y)>& light) const;

 private:
  FilterChain chain_;
  float grain_ = 1;
  float strength_ = 1;
  int side_ = 0;
  std::vector<float> sample_;
};

}  // namespace beadloop::kernels
