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
  png_read_info(d.png, d.info);
  check_image_size(png_get_image_width(d.png, d.info), png_get_image_height(d.png, d.info));
  png_set_expand(d.png);
  png_set_strip_alpha(d.png);
  if (std::endian::native == std::endian::little) png_set_swap(d.png);
  png_set_interlace_handling(d.png);
  png_read_update_info(d.png, d.info);

  const ImageFormat format = ImageFormat::of_depth(static_cast<int>(png_get_image_width(d.png, d.info)),
                                                   static_cast<int>(png_get_image_height(d.png, d.info)),
                                                   png_get_bit_depth(d.png, d.info));
  const std::ptrdiff_t channels = png_get_channels(d.png, d.info);
  const Grey grey(static_cast<int>(channels), channels == 3, options);
  const std::size_t row_bytes = png_get_rowbytes(d.png, d.info);
  std::vector<png_byte> samples(row_bytes * format.height);
  std::vector<png_bytep> rows(format.height);
  for (std::size_t y = 0; y < rows.size(); ++y) rows[y] = &samples[y * row_bytes];
  png_read_image(d.png, rows.data());
  png_read_end(d.png, nullptr);
  Image image(format);
  with_pixel_type(format.type, [&]<class Pixel>(Pixel) {
    for (int y = 0; y < format.height; ++y) {
      const auto* from = reinterpret_cast<const Pixel*>(rows[y]);
      Pixel* to = image.pixels().row<Pixel>(y);
      for (int x = 0; x < format.width; ++x, from += channels) {
        to[x] = grey.of<Pixel>([&](int sample) { return from[sample]; });
      }
    }
  });
  return image;
}

}  // namespace beadloop
