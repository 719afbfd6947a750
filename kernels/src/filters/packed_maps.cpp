#include "filters/packed_maps.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace beadloop::kernels {

std::optional<PackedMaps> PackedMaps::of(const Pass& pass, const float* constants) {
  if (pass.kind != BL_POINT || pass.weights < 0 || pass.offsets < 0) return std::nullopt;
  const std::size_t count = static_cast<std::size_t>(pass.pitch) * pass.height;
  const std::span gains(constants + pass.weights, count);
  const std::span offsets(constants + pass.offsets, count);
  const auto [least_gain, most_gain] = std::ranges::minmax(gains);
  const auto [least_offset, most_offset] = std::ranges::minmax(offsets);
  const double mean_gain = std::reduce(gains.begin(), gains.end(), 0.0) / static_cast<double>(count);
  if (!(most_gain - least_gain < 16 * mean_gain && most_gain > least_gain && most_offset > least_offset))
    return std::nullopt;

  PackedMaps maps{.gain_step = (most_gain - least_gain) / 0xFFFE,
                  .offset_step = (most_offset - least_offset) / 0xFFFF,
                  .offset_base = least_offset};
  maps.gain_base = least_gain - maps.gain_step;
  const auto code = [](double above, double step) {
    return static_cast<std::uint32_t>(std::lround(above / step));
  };
  maps.words.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (gains[i] != 0)
      maps.words[i] = (1 + code(gains[i] - least_gain, maps.gain_step)) << 16 |
                      code(offsets[i] - least_offset, maps.offset_step);
  }
  return maps;
}

}  // namespace beadloop::kernels
