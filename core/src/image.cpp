#include "core/image.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace beadloop {

void check_image_size(std::int64_t width, std::int64_t height) {
  if (std::min(width, height) < 1 || std::max(width, height) > kMostSidePx || width * height > kMostPixels)
    throw InputError(
        "the image is {}x{}, but each side must be 1 to {} px, and there may be {} pixels in all", width,
        height, kMostSidePx, kMostPixels);
}

ImageFormat ImageFormat::of_depth(int width, int height, int bits) {
  return {width, height, bits <= 8 ? PixelType::u8 : PixelType::u16, static_cast<float>((1 << bits) - 1)};
}

std::string ImageFormat::describe() const {
  return fmt::format("{}x{} {}-bit", width, height, 8 * pixel_bytes(type));
}

Image::Image(const ImageView& source) : Image(source.format) {
  copy_pixels(source, pixels());
}

void copy_pixels(const ImageView& from, const MutableImageView& to) {
  for (int y = 0; y < from.format.height; ++y) std::memcpy(to.row(y), from.row(y), from.format.row_bytes());
}

std::vector<float> to_floats(const ImageView& image) {
  const auto width = static_cast<std::size_t>(image.format.width);
  std::vector<float> values(width * image.format.height);
  with_pixel_type(image.format.type, [&]<class Pixel>(Pixel) {
    for (int y = 0; y < image.format.height; ++y) std::copy_n(image.row<Pixel>(y), width, &values[y * width]);
  });
  return values;
}

}  // namespace beadloop
