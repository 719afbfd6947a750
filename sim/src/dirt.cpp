#include "sim/dirt.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "dice.hpp"
#include "sim/layout.hpp"

namespace beadloop::sim {
namespace {

constexpr int kBlotchWaves = 16;

ImageFormat tile_of(const Settings& settings, ImageFormat format) {
  if (settings.repeat_beads > 0) format.width = format.height = settings.repeat_beads * spacing_px(settings);
  return format;
}

/// Waves of 12 to 60 px in all directions, with `strength` as their standard deviation. If the pattern
/// `repeats`, each fits the width a whole number of times, so that there is no seam.
void add_blotches(double strength, int width, bool repeats, Dice& dice, std::span<float> transmission) {
  const double once_across = 2 * std::numbers::pi / width;
  const auto fitted = [&](double per_px) {
    return repeats ? once_across * std::round(per_px / once_across) : per_px;
  };
  for (int wave = 0; wave < kBlotchWaves && strength > 0; ++wave) {
    const double per_px = 2 * std::numbers::pi / dice.between(12, 60);
    const double direction = dice.between(0, 2 * std::numbers::pi);
    const double phase = dice.between(0, 2 * std::numbers::pi);
    const double along_x = fitted(per_px * std::cos(direction));
    const double along_y = fitted(per_px * std::sin(direction));
    for (int i = 0; i < std::ssize(transmission); ++i) {
      const auto [y, x] = std::div(i, width);
      transmission[i] += static_cast<float>(strength * std::sqrt(2.0 / kBlotchWaves) *
                                            std::sin(along_x * x + along_y * y + phase));
    }
  }
}

}  // namespace

void Dirt::for_each_shaded(const Speck& speck, const ImageFormat& area, auto&& visit) {
  const double reach_px = 3.5 * speck.radius_px;
  const auto from = [&](double centre) { return static_cast<int>(std::max(centre - reach_px, 0.0)); };
  for (int y = from(speck.y_px); y < std::min<double>(speck.y_px + reach_px, area.height); ++y) {
    for (int x = from(speck.x_px); x < std::min<double>(speck.x_px + reach_px, area.width); ++x) {
      const double q =
          (std::pow(x - speck.x_px, 2) + std::pow(y - speck.y_px, 2)) / std::pow(speck.radius_px, 2);
      visit(static_cast<std::size_t>(y) * area.width + x,
            static_cast<float>(1 - speck.depth * (1 - 0.5 * q) * std::exp(-0.7 * q)));
    }
  }
}

Dirt::Dirt(const Settings& settings, const ImageFormat& format)
    : format_(format), tile_(tile_of(settings, format)), timestamp_px_(settings.timestamp_px) {
  const bool repeats = settings.repeat_beads > 0;
  Dice dice(settings.seed, Stream::dirt);
  // A pattern that repeats must not depend on how many specks and stuck pixels the frame has room for.
  Dice apart(settings.seed, Stream::unrepeated_dirt);
  Dice& frame_dice = repeats ? apart : dice;
  const double pixels = static_cast<double>(format.width) * format.height;
  const double tile_pixels = static_cast<double>(tile_.width) * tile_.height;
  const double region_pixels = settings.roi * settings.roi;
  const auto speck = [](Dice& from, const ImageFormat& area, double deepest) {
    return Speck{from.between(0, area.width),    from.between(0, area.height), from.between(1.5, 5),
                 from.between(0.3, 1) * deepest, from.between(-1.5, 1.5),      from.between(-1.5, 1.5)};
  };
  if (has_fixed_pattern(settings)) transmission_.assign(static_cast<std::size_t>(tile_pixels), 1);
  add_blotches(settings.blotches, tile_.width, repeats, dice, transmission_);
  for (int i = 0; i < settings.dust * (tile_pixels / region_pixels); ++i) {
    for_each_shaded(speck(dice, tile_, 0.3), tile_,
                    [&](std::size_t at, float share) { transmission_[at] *= share; });
  }
  for (int i = 0; i < settings.debris * (pixels / region_pixels); ++i)
    debris_.push_back(speck(frame_dice, format, 0.9));
  for (const auto& [share, value] :
       {std::pair(settings.hot_pixels, format.full_scale), {settings.dead_pixels, 0.0F}}) {
    for (int i = 0; i < share * pixels; ++i) {
      stuck_.push_back({static_cast<int>(frame_dice.between(0, format.width)),
                        static_cast<int>(frame_dice.between(0, format.height)), value});
    }
  }
  for (std::size_t i = 0; i < transmission_.size() && settings.gain_noise > 0; ++i)
    transmission_[i] *= static_cast<float>(std::max(1 + settings.gain_noise * dice.normal(), 0.0));
  for (int i = 0; i < tile_pixels && settings.dark_pattern_e > 0; ++i)
    offsets_e_.push_back(static_cast<float>(dice.between(0, settings.dark_pattern_e)));
}

void Dirt::shade(std::uint64_t exposure, std::span<float> contrast) const {
  const auto dim = [&](std::size_t at, float share) { contrast[at] = (1 + contrast[at]) * share - 1; };
  for (int y = 0; y < format_.height && !transmission_.empty(); ++y) {
    const float* shares = &transmission_[static_cast<std::size_t>(y % tile_.height) * tile_.width];
    for (int left = 0; left < format_.width; left += tile_.width) {
      const std::size_t first = static_cast<std::size_t>(y) * format_.width + left;
      for (int x = 0; x < std::min(tile_.width, format_.width - left); ++x) dim(first + x, shares[x]);
    }
  }
  const auto time = static_cast<double>(exposure % (std::uint64_t{1} << 32));
  const auto wrapped = [](double place, double size) { return place - size * std::floor(place / size); };
  for (Speck speck : debris_) {
    speck.x_px = wrapped(speck.x_px + time * speck.speed_x_px, format_.width);
    speck.y_px = wrapped(speck.y_px + time * speck.speed_y_px, format_.height);
    for_each_shaded(speck, format_, dim);
  }
}

void Dirt::stamp(std::uint64_t exposure, const MutableImageView& image) const {
  with_pixel_type(format_.type, [&]<class Pixel>(Pixel) {
    for (const StuckPixel& stuck : stuck_)
      image.row<Pixel>(stuck.y)[stuck.x] = static_cast<Pixel>(stuck.value);
    if (timestamp_px_ == 0) return;
    Dice digits(exposure);
    for (Pixel& pixel : std::span(image.row<Pixel>(0), std::min(timestamp_px_, format_.width)))
      pixel = static_cast<Pixel>(digits.between(0, format_.full_scale + 1));
  });
}

}  // namespace beadloop::sim
