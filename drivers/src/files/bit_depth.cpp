#include <algorithm>
#include <bit>
#include <utility>

#include "files/readers.hpp"

namespace beadloop {
namespace {

// Looking at the pixels takes about as long as reading them, so only one frame in so many is looked at.
constexpr std::int64_t kLookPeriod = 256;
// Pixels are clipped if so many have the top value, and so many times as many as have any of the next few.
constexpr int kMinClipped = 10;
constexpr int kClippedFactor = 5;
constexpr int kValuesBelowTop = 8;

/// How many pixels have each value. It is empty for floats.
std::vector<int> histogram_of(const ImageView& image) {
  if (image.format.type == PixelType::f32) return {};
  std::vector<int> counts(std::size_t{1} << (8 * pixel_bytes(image.format.type)));
  with_pixel_type(image.format.type, [&]<class Pixel>(Pixel) {
    for (int y = 0; y < image.format.height; ++y) {
      for (const Pixel value : std::span(image.row<Pixel>(y), image.format.width))
        ++counts[static_cast<std::size_t>(value)];
    }
  });
  while (counts.back() == 0) counts.pop_back();
  return counts;
}

/// The bits at the bottom that no pixel uses.
int unused_bits(std::span<const int> counts) {
  unsigned used = 0;
  for (unsigned value = 0; value < counts.size(); ++value) used |= counts[value] > 0 ? value : 0;
  return used == 0 ? 0 : std::countr_zero(used);
}

class CameraMovie final : public WrappedMovie {
 public:
  CameraMovie(std::unique_ptr<StoredMovie> stored, const MovieOptions& options)
      : format_(stored->format()), warn_(options.warn) {
    movie = std::move(stored);
    const int bits = options.bits.value_or(movie->camera_bits());
    if (bits == 0) return;
    const auto top = static_cast<unsigned>((1 << bits) - 1);
    Image first(format_);
    movie->read(0, first.pixels());
    const std::vector<int> counts = histogram_of(first.view());
    // Some cameras fill the high bits of a sample, and leave the low ones at 0.
    const int spare = 8 * static_cast<int>(pixel_bytes(format_.type)) - bits;
    const bool is_high = !counts.empty() && spare > 0 && counts.size() > 1 && unused_bits(counts) >= spare;
    if (!is_high && counts.size() > top + 1) {
      if (options.bits)
        throw InputError("has a pixel of {}, which is more than {} bits can hold", counts.size() - 1, bits);
      return;
    }
    format_.full_scale = std::min(format_.full_scale, static_cast<float>(is_high ? top << spare : top));
  }

  [[nodiscard]] ImageFormat format() const override { return format_; }

  void read(std::int64_t index, const MutableImageView& into) override {
    movie->read(index, {into.data, movie->format(), into.stride_bytes});
    if (reads_++ % kLookPeriod == 0 && warn_) look_for_clipping(histogram_of(into));
  }

 private:
  void look_for_clipping(std::span<const int> counts) {
    const std::ptrdiff_t top = std::ssize(counts) - 1;
    if (top < 0 || static_cast<float>(top) >= format_.full_scale || counts.back() < kMinClipped) return;
    std::vector<int> below;
    std::copy_if(counts.rbegin() + 1, counts.rend(), std::back_inserter(below),
                 [](int count) { return count > 0; });
    if (below.size() < kValuesBelowTop ||
        counts.back() < kClippedFactor * std::ranges::max(std::span(below).first(kValuesBelowTop)))
      return;
    std::exchange(warn_, nullptr)(fmt::format(
        "{} pixels sit at {}, and none is brighter; if the camera saturates there, give --bits {}",
        counts.back(), top, std::bit_width(static_cast<unsigned>(top)) - unused_bits(counts)));
  }

  ImageFormat format_;
  /// It is empty once it has been used.
  std::function<void(const std::string&)> warn_;
  std::int64_t reads_ = 0;
};

}  // namespace

std::unique_ptr<StoredMovie> with_bit_depth(std::unique_ptr<StoredMovie> movie, const MovieOptions& options) {
  return std::make_unique<CameraMovie>(std::move(movie), options);
}

}  // namespace beadloop
