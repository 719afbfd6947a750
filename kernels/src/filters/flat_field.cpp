#include "kernels/flat_field.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/median.hpp"

namespace beadloop {
namespace {

// A pixel with less of the median response than this has too much noise to be worth correcting.
constexpr float kLeastResponse = 0.1F;
// Nearer to full scale than this, the noise is clipped and the mean is too low.
constexpr float kNearlySaturated = 0.97F;
constexpr double kMostBad = 0.25;

}  // namespace

PixelMap mean_frame(Movie& movie, const Path& name, const ProgressFn& progress) {
  const ImageFormat format = movie.format();
  Image frame(format);
  std::vector<double> means(static_cast<std::size_t>(format.width) * format.height);
  const auto frames = static_cast<double>(movie.frames());
  for (std::int64_t index = 0; index < movie.frames(); ++index) {
    if (progress) progress(static_cast<double>(index) / frames);
    movie.read(index, frame.pixels());
    std::ranges::transform(means, to_floats(frame.view()), means.begin(),
                           [&](double mean, float pixel) { return mean + pixel / frames; });
  }
  const auto bad = std::ranges::find_if(means, [](double mean) { return !std::isfinite(mean); });
  if (bad != means.end()) {
    const auto [y, x] = std::ldiv(bad - means.begin(), format.width);
    throw InputError("{}: the pixel at ({}, {}) is not a finite number", name.string(), x, y);
  }
  return {format.width, format.height, {means.begin(), means.end()}};
}

PixelMap gains_of(const PixelMap& dark, const PixelMap& flat, float full_scale) {
  if (dark.width != flat.width || dark.height != flat.height) {
    throw InputError("the flat frames have {}x{} pixels, but the dark ones have {}x{}", flat.width,
                     flat.height, dark.width, dark.height);
  }
  PixelMap gains = flat;
  std::ranges::transform(flat.values, dark.values, gains.values.begin(), std::minus());
  const float typical = median(gains.values);
  if (!(typical > 0)) throw InputError("the flat frames are no brighter than the dark ones");
  double saturated = 0;
  double faint = 0;
  for (std::size_t i = 0; i < gains.values.size(); ++i) {
    float& gain = gains.values[i];
    const bool is_saturated = flat.values[i] > kNearlySaturated * full_scale;
    const bool is_faint = gain < kLeastResponse * typical;
    saturated += is_saturated ? 1 : 0;
    faint += is_faint ? 1 : 0;
    gain = is_saturated || is_faint ? 0 : typical / gain;
  }
  const auto pixels = static_cast<double>(gains.values.size());
  if (saturated > kMostBad * pixels)
    throw InputError("{:.0f}% of the flat frames' pixels are saturated; use less light",
                     100 * saturated / pixels);
  if (faint > kMostBad * pixels)
    throw InputError("{:.0f}% of the flat frames' pixels see almost no light", 100 * faint / pixels);
  return gains;
}

}  // namespace beadloop
