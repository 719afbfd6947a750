#include "tiff_page.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "readers.hpp"

namespace beadloop {
namespace {

float from_half(std::uint16_t half) {
  const int exponent = half >> 10 & 31;
  const int fraction = half & 1023;
  const float size = exponent == 31 ? std::bit_cast<float>(0x7F800000 | fraction)
                                    : std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1024 : 0)),
                                                 std::max(exponent, 1) - 25);
  return half >> 15 != 0 ? -size : size;
}

/// libtiff turns the colours of a JPEG page into RGB, if it is asked to.
int photometric_of(TIFF* tiff) {
  const int photometric = tiff_field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const bool jpeg = photometric == PHOTOMETRIC_YCBCR &&
                    tiff_field<std::uint16_t>(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG;
  return jpeg && TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB) != 0 ? PHOTOMETRIC_RGB
                                                                                   : photometric;
}

/// How a page stores its samples.
struct Samples {
  int bits;
  int kind;
  int per_pixel;
  bool separate_planes;
  bool colour;

  explicit Samples(TIFF* tiff)
      : bits(tiff_field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE)),
        kind(tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT)),
        per_pixel(tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL)),
        separate_planes(tiff_field<std::uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE),
        colour(photometric_of(tiff) == PHOTOMETRIC_RGB) {}

  [[nodiscard]] bool is_float() const { return kind == SAMPLEFORMAT_IEEEFP; }
  [[nodiscard]] bool is_signed() const { return kind == SAMPLEFORMAT_INT; }

  [[nodiscard]] bool supported() const {
    if (colour && per_pixel < 3) return false;
    if (is_float()) return bits == 16 || bits == 32 || bits == 64;
    return (is_signed() || kind == SAMPLEFORMAT_UINT || kind == SAMPLEFORMAT_VOID) &&
           (bits <= 32 || bits == 64);
  }

  /// libtiff has already put whole-byte samples into this machine's byte order.
  [[nodiscard]] double at(const std::uint8_t* row, std::size_t index) const {
    const auto as = [&]<class T>(T value) {
      std::memcpy(&value, row + index * sizeof value, sizeof value);
      return static_cast<double>(value);
    };
    if (is_float() && bits == 16) return from_half(static_cast<std::uint16_t>(as(std::uint16_t{})));
    if (is_float()) return bits == 32 ? as(float{}) : as(double{});
    if (bits == 8) return is_signed() ? as(std::int8_t{}) : as(std::uint8_t{});
    if (bits == 16) return is_signed() ? as(std::int16_t{}) : as(std::uint16_t{});
    if (bits == 32) return is_signed() ? as(std::int32_t{}) : as(std::uint32_t{});
    if (bits == 64) return is_signed() ? as(std::int64_t{}) : as(std::uint64_t{});
    std::int64_t value = 0;
    if (bits == 24) std::memcpy(&value, row + 3 * index, 3);
    for (std::size_t bit = index * bits; bits != 24 && bit < (index + 1) * bits; ++bit) {
      value = value << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
    }
    return static_cast<double>(is_signed() ? value << (64 - bits) >> (64 - bits) : value);
  }
};

/// Turns `count` pixels into grey. A row of the next plane lies `plane_bytes` further on.
template <class Pixel>
void convert_row(const Samples& samples, const Grey& grey, const std::uint8_t* row, std::size_t plane_bytes,
                 Pixel* to, std::size_t count) {
  const bool native = samples.per_pixel == 1 && samples.bits == 8 * sizeof(Pixel) &&
                      samples.is_float() == std::is_floating_point_v<Pixel>;
  if (native) {
    std::memcpy(to, row, count * sizeof(Pixel));
    return;
  }
  for (std::size_t x = 0; x < count; ++x) {
    const auto channel = [&](std::size_t c) {
      return samples.separate_planes ? samples.at(row + c * plane_bytes, x)
                                     : samples.at(row, x * samples.per_pixel + c);
    };
    to[x] = grey.of<Pixel>(channel);
  }
}

}  // namespace

ImageFormat tiff_page_format(TIFF* tiff) {
  const auto width = tiff_field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH);
  const auto height = tiff_field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH);
  check_image_size(width, height);
  const Samples samples(tiff);
  const int photometric = photometric_of(tiff);
  if (photometric > PHOTOMETRIC_PALETTE || !samples.supported()) {
    throw InputError("a TIFF with {} samples of {} bits in colour space {} is not supported; save it as grey",
                     samples.per_pixel, samples.bits, photometric);
  }
  ImageFormat format{static_cast<int>(width), static_cast<int>(height), PixelType::f32};
  if (samples.is_float() || samples.is_signed() || samples.bits > 16) return format;
  format = ImageFormat::of_depth(format.width, format.height, samples.bits);
  // Some programs store each page's brightest pixel in this tag, so only a whole bit depth counts.
  const int highest = tiff_field<std::uint16_t>(tiff, TIFFTAG_MAXSAMPLEVALUE);
  if (highest >= 511 && (highest & (highest + 1)) == 0)
    format.full_scale = std::min(format.full_scale, static_cast<float>(highest));
  return format;
}

Grey tiff_page_grey(TIFF* tiff, MovieOptions options) {
  const Samples samples(tiff);
  std::uint16_t extras = 0;
  const std::uint16_t* kinds = nullptr;
  TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  const bool transparent =
      extras > 0 && samples.per_pixel > 1 && kinds[extras - 1] != EXTRASAMPLE_UNSPECIFIED;
  // Some programs write transparency and do not say so.
  if (samples.per_pixel == 2 && !transparent && !options.channel) {
    options.warn("has two samples a pixel; reading the first, unless you choose with --channel");
    options.channel = 0;
  }
  return {samples.per_pixel - (transparent ? 1 : 0), samples.colour, options};
}

bool read_tiff_page(TIFF* tiff, const Grey& wanted, const MutableImageView& into) {
  const Samples samples(tiff);
  const Grey grey = samples.per_pixel < wanted.samples() ? Grey(1, false, {}) : wanted;
  const auto width = static_cast<std::uint32_t>(into.format.width);
  const auto height = static_cast<std::uint32_t>(into.format.height);
  // A strip is a tile as wide as the image.
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const auto block_width = tiled ? tiff_field<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH) : width;
  const auto block_height = tiled ? tiff_field<std::uint32_t>(tiff, TIFFTAG_TILELENGTH)
                                  : std::min(tiff_field<std::uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP), height);
  check_image_size(block_width, block_height);
  const tmsize_t row_bytes = tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
  const tmsize_t block_bytes = row_bytes * block_height;
  const int planes = samples.separate_planes ? grey.samples() : 1;
  std::vector<std::uint8_t> block(block_bytes * planes);

  for (std::uint32_t top = 0; top < height; top += block_height) {
    const std::uint32_t rows = std::min(block_height, height - top);
    for (std::uint32_t left = 0; left < width; left += block_width) {
      for (int plane = 0; plane < planes; ++plane) {
        std::uint8_t* to = &block[plane * block_bytes];
        const tmsize_t got =
            tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), to, block_bytes)
                  : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), to, block_bytes);
        if (got < row_bytes * rows) return false;
      }
      with_pixel_type(into.format.type, [&]<class Pixel>(Pixel) {
        for (std::uint32_t y = 0; y < rows; ++y) {
          convert_row(samples, grey, &block[y * row_bytes], block_bytes,
                      into.row<Pixel>(static_cast<int>(top + y)) + left, std::min(block_width, width - left));
        }
      });
    }
  }
  return true;
}

}  // namespace beadloop
