#include <png.h>

#include <bit>

#include "grey.hpp"
#include "readers.hpp"

namespace beadloop {
namespace {

// libpng lets its error handler leave by any means, and is built with the unwind tables that this needs.
[[noreturn]] void on_error(png_structp /*png*/, png_const_charp message) {
  throw InputError("the PNG image is cut short or damaged: {}", message);
}

struct Decoder {
  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, on_error, [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);

  Decoder() = default;
  ~Decoder() { png_destroy_read_struct(&png, &info, nullptr); }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
};

}  // namespace

// The library's simplified interface is no use here, because it applies gamma to the samples.
Image read_png(const Path& path, const MovieOptions& options) {
  const File file = open_input(path);
  const Decoder d;
  png_init_io(d.png, file.get());
  png_set_user_limits(d.png, kMostSidePx, kMostSidePx);
  const int swap = std::endian::native == std::endian::little ? PNG_TRANSFORM_SWAP_ENDIAN : 0;
  png_read_png(d.png, d.info, PNG_TRANSFORM_EXPAND | PNG_TRANSFORM_STRIP_ALPHA | swap, nullptr);

  const ImageFormat format = ImageFormat::of_depth(static_cast<int>(png_get_image_width(d.png, d.info)),
                                                   static_cast<int>(png_get_image_height(d.png, d.info)),
                                                   png_get_bit_depth(d.png, d.info));
  const std::ptrdiff_t channels = png_get_channels(d.png, d.info);
  const Grey grey(static_cast<int>(channels), channels == 3, options);
  Image image(format);
  with_pixel_type(format.type, [&]<class Pixel>(Pixel) {
    for (int y = 0; y < format.height; ++y) {
      const auto* from = reinterpret_cast<const Pixel*>(png_get_rows(d.png, d.info)[y]);
      Pixel* to = image.pixels().row<Pixel>(y);
      for (int x = 0; x < format.width; ++x, from += channels) {
        to[x] = grey.of<Pixel>([&](int sample) { return from[sample]; });
      }
    }
  });
  return image;
}

}  // namespace beadloop
