#include "filters/filtered_noise.hpp"

#include <algorithm>
#include <boost/random/mersenne_twister.hpp>
#include <boost/random/normal_distribution.hpp>
#include <cmath>
#include <numeric>

#include "core/error.hpp"
#include "kernels/filterer.hpp"

namespace beadloop::kernels {
namespace {

constexpr int kLongestLag = 16;
// The edges of a filtered image are not like the rest.
constexpr int kEdgePx = 32;
// The sample alone adds 0.005.
constexpr double kLeastGrain = 1.012;

double grain_of(const std::vector<float>& sample, int side) {
  const std::size_t count = sample.size() - static_cast<std::size_t>(kLongestLag) * (side + 1);
  double grain = 1;
  for (int y = 0; y <= kLongestLag; ++y) {
    for (int x = y == 0 ? 1 : -kLongestLag; x <= kLongestLag; ++x) {
      const double sum =
          std::transform_reduce(sample.data(), sample.data() + count, &sample[y * side + x], 0.0F);
      grain += 2 * std::pow(sum / static_cast<double>(count), 2);
    }
  }
  return grain;
}

}  // namespace

// Neither maps nor a first binning make pixels share noise.
FilteredNoise::FilteredNoise(const FilterChain& chain) {
  for (const Filter& filter : chain) {
    if (!filter.map && (filter.kind != FilterKind::bin || !chain_.empty())) chain_.push_back(filter);
  }
  if (chain_.empty()) return;
  // Flattening is linear only for a small disturbance.
  constexpr float kSmall = 0.02F;
  boost::mt19937 random(1);
  side_ = std::clamp(static_cast<int>(2048 * scale_of(chain_)), 128, 448);
  sample_ =
      filtered(side_, [&](float, float) { return 1 + kSmall * boost::normal_distribution<float>()(random); });
  const auto count = static_cast<double>(sample_.size());
  const auto mean = static_cast<float>(std::reduce(sample_.begin(), sample_.end(), 0.0) / count);
  for (float& value : sample_) value -= mean;
  const auto spread = static_cast<float>(
      std::sqrt(std::inner_product(sample_.begin(), sample_.end(), sample_.begin(), 0.0) / count));
  if (!std::isnormal(spread)) return;
  for (float& value : sample_) value /= spread;
  strength_ = spread / kSmall;
  if (const double grain = grain_of(sample_, side_); grain > kLeastGrain) grain_ = static_cast<float>(grain);
}

std::vector<float> FilteredNoise::filtered(int side, const std::function<float(float, float)>& light) const {
  const auto scale = static_cast<float>(scale_of(chain_));
  const int width = static_cast<int>(static_cast<float>(side + 2 * kEdgePx) / scale) + 1;
  Image image({width, width, PixelType::f32});
  const auto place = [&](int i) {
    return scale * (static_cast<float>(i) - 0.5F * static_cast<float>(width - 1));
  };
  for (int y = 0; y < width; ++y) {
    for (int x = 0; x < width; ++x) image.pixels().row<float>(y)[x] = light(place(x), place(y));
  }
  const auto filterer = make_filterer(chain_, image.view().format, {.threads = 1});
  Image result(filterer->format());
  filterer->apply(image.view(), result.pixels());
  const int edge = (filterer->format().width - side) / 2;
  if (edge < 0) throw InputError("the filters shrink an image too far to track in it");
  return to_floats(result.view().crop(edge, edge, side, side));
}

}  // namespace beadloop::kernels
