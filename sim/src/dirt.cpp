#include "sim/dirt.hpp"

#include <algorithm>
#include <boost/random/mersenne_twister.hpp>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_real_distribution.hpp>
#include <cmath>
#include <numbers>

namespace beadloop::sim {
namespace {

constexpr int kBlotchWaves = 16;

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}
  double between(double low, double high) {
    return boost::random::uniform_real_distribution<>(low, high)(random_);
  }
  double normal() { return boost::normal_distribution<>()(random_); }

 private:
  boost::mt19937_64 random_;
};

/// Waves of 12 to 60 px in all directions, with `strength` as their standard deviation.
void add_blotches(double strength, int width, Dice& dice, std::span<float> transmission) {
  for (int wave = 0; wave < kBlotchWaves && strength > 0; ++wave) {
    const double per_px = 2 * std::numbers::pi / dice.between(12, 60);
    const double direction = dice.between(0, 2 * std::numbers::pi);
    const double phase = dice.between(0, 2 * std::numbers::pi);
    const double along_x = per_px * std::cos(direction);
    const double along_y = per_px * std::sin(direction);
    for (int i = 0; i < std::ssize(transmission); ++i) {
      const auto [y, x] = std::div(i, width);
      transmission[i] += static_cast<float>(strength * std::sqrt(2.0 / kBlotchWaves) *
                                            std::sin(along_x * x + along_y * y + phase));
    }
  }
}

}  // namespace

void Dirt::for_each_shaded(const Speck& speck, auto&& visit) const {
  const double reach_px = 3.5 * speck.radius_px;
  const auto from = [&](double centre) { return static_cast<int>(std::max(centre - reach_px, 0.0)); };
  for (int y = from(speck.y_px); y < std::min<double>(speck.y_px + reach_px, format_.height); ++y) {
    for (int x = from(speck.x_px); x < std::min<double>(speck.x_px + reach_px, format_.width); ++x) {
      const double q =
          (std::pow(x - speck.x_px, 2) + std::pow(y - speck.y_px, 2)) / std::pow(speck.radius_px, 2);
      visit(static_cast<std::size_t>(y) * format_.width + x,
            static_cast<float>(1 - speck.depth * (1 - 0.5 * q) * std::exp(-0.7 * q)));
    }
  }
}

Dirt::Dirt(const Settings& settings, const ImageFormat& format)
    : format_(format), timestamp_px_(settings.timestamp_px) {
  Dice dice(settings.seed + (std::uint64_t{1} << 32));
  const double pixels = static_cast<double>(format.width) * format.height;
  const double regions = pixels / (settings.roi * settings.roi);
  const auto speck = [&](double deepest) {
    return Speck{dice.between(0, format.width),  dice.between(0, format.height), dice.between(1.5, 5),
                 dice.between(0.3, 1) * deepest, dice.between(-1.5, 1.5),        dice.between(-1.5, 1.5)};
  };
  if (has_fixed_pattern(settings)) transmission_.assign(static_cast<std::size_t>(pixels), 1);
  add_blotches(settings.blotches, format.width, dice, transmission_);
  for (int i = 0; i < settings.dust * regions; ++i)
    for_each_shaded(speck(0.3), [&](std::size_t at, float share) { transmission_[at] *= share; });
  for (int i = 0; i < settings.debris * regions; ++i) debris_.push_back(speck(0.9));
  for (const auto& [share, value] :
       {std::pair(settings.hot_pixels, format.full_scale), {settings.dead_pixels, 0.0F}}) {
    for (int i = 0; i < share * pixels; ++i) {
      stuck_.push_back({static_cast<int>(dice.between(0, format.width)),
                        static_cast<int>(dice.between(0, format.height)), value});
    }
  }
  for (std::size_t i = 0; i < transmission_.size() && settings.gain_noise > 0; ++i)
    transmission_[i] *= static_cast<float>(std::max(1 + settings.gain_noise * dice.normal(), 0.0));
  for (int i = 0; i < pixels && settings.dark_pattern_e > 0; ++i)
    offsets_e_.push_back(static_cast<float>(dice.between(0, settings.dark_pattern_e)));
}

void Dirt::shade(std::uint64_t exposure, std::span<float> contrast) const {
  const auto dim = [&](std::size_t at, float share) { contrast[at] = (1 + contrast[at]) * share - 1; };
  for (std::size_t i = 0; i < transmission_.size(); ++i) dim(i, transmission_[i]);
  const auto time = static_cast<double>(exposure % (std::uint64_t{1} << 32));
  const auto wrapped = [](double place, double size) { return place - size * std::floor(place / size); };
  for (Speck speck : debris_) {
    speck.x_px = wrapped(speck.x_px + time * speck.speed_x_px, format_.width);
    speck.y_px = wrapped(speck.y_px + time * speck.speed_y_px, format_.height);
    for_each_shaded(speck, dim);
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
