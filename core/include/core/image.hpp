#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

namespace beadloop {

inline constexpr int kMostSidePx = 32'000;
/// In any image, also on the way through a chain of filters.
inline constexpr int kMostPixels = 1 << 28;

/// Throws InputError for a size that no camera has. It is for calling before anything is allocated.
void check_image_size(std::int64_t width, std::int64_t height);

enum class PixelType : std::uint8_t { u8, u16, f32 };

/// Calls `body` with a zero of the C++ type that `type` stands for.
template <class Body>
decltype(auto) with_pixel_type(PixelType type, Body&& body) {
  if (type == PixelType::u8) return body(std::uint8_t{});
  if (type == PixelType::u16) return body(std::uint16_t{});
  return body(float{});
}

inline std::size_t pixel_bytes(PixelType type) {
  return with_pixel_type(type, [](auto pixel) { return sizeof pixel; });
}

struct ImageFormat {
  int width = 0;
  int height = 0;
  PixelType type = PixelType::u8;
  /// Pixels at or above this value are saturated.
  float full_scale = std::numeric_limits<float>::infinity();

  /// The format of unsigned samples of 1 to 16 bits.
  static ImageFormat of_depth(int width, int height, int bits);

  [[nodiscard]] std::size_t row_bytes() const { return static_cast<std::size_t>(width) * pixel_bytes(type); }
  [[nodiscard]] std::size_t bytes() const { return row_bytes() * static_cast<std::size_t>(height); }
  [[nodiscard]] std::string describe() const;
  bool operator==(const ImageFormat&) const = default;
};

/// Pixels owned by someone else.
template <class Byte>
struct BasicImageView {
  Byte* data = nullptr;
  ImageFormat format;
  std::size_t stride_bytes = 0;

  template <class Pixel = std::byte>
  [[nodiscard]] auto* row(int y) const {
    using Target = std::conditional_t<std::is_const_v<Byte>, const Pixel, Pixel>;
    return reinterpret_cast<Target*>(data + static_cast<std::size_t>(y) * stride_bytes);
  }

  [[nodiscard]] BasicImageView crop(int left, int top, int width, int height) const {
    return {row(top) + static_cast<std::size_t>(left) * pixel_bytes(format.type),
            {width, height, format.type, format.full_scale},
            stride_bytes};
  }

  operator BasicImageView<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {data, format, stride_bytes};
  }
};

using ImageView = BasicImageView<const std::byte>;
using MutableImageView = BasicImageView<std::byte>;

/// An image that owns its pixels, for work outside the loop.
class Image {
 public:
  explicit Image(const ImageFormat& format) : format_(format), bytes_(format.bytes()) {}
  explicit Image(const ImageView& source);

  [[nodiscard]] ImageView view() const { return {bytes_.data(), format_, format_.row_bytes()}; }
  [[nodiscard]] MutableImageView pixels() { return {bytes_.data(), format_, format_.row_bytes()}; }

 private:
  ImageFormat format_;
  std::vector<std::byte> bytes_;
};

/// Both images must have the same size and pixel type.
void copy_pixels(const ImageView& from, const MutableImageView& to);

/// Row after row, with no padding.
std::vector<float> to_floats(const ImageView& image);

}  // namespace beadloop
