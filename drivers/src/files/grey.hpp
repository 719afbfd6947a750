#pragma once

#include <cmath>
#include <type_traits>

#include "files/planes.hpp"

namespace beadloop {

/// How the samples of a pixel become one value.
class Grey {
 public:
  /// Throws InputError if a channel must be chosen and was not, or is not there.
  Grey(int channels, bool colour, const MovieOptions& options) : mixed_(colour && !options.channel) {
    std::vector<Plane> planes(mixed_ ? 1 : channels);
    for (int i = 0; i < std::ssize(planes); ++i) planes[i].channel = i;
    channel_ = static_cast<int>(choose_planes(planes, options)[0]);
  }

  /// Colour is mixed with the weights that JPEG uses.
  template <class Pixel>
  [[nodiscard]] Pixel of(const auto& sample) const {
    if (!mixed_) return static_cast<Pixel>(sample(channel_));
    const double luma = 0.299 * sample(0) + 0.587 * sample(1) + 0.114 * sample(2);
    return static_cast<Pixel>(std::is_integral_v<Pixel> ? std::round(luma) : luma);
  }

  /// How many of the first samples it needs.
  [[nodiscard]] int samples() const { return mixed_ ? 3 : channel_ + 1; }

 private:
  bool mixed_;
  int channel_;
};

}  // namespace beadloop
