#include "given.hpp"

#include <sstream>

namespace beadloop::binding {

FilterChain chain_of(const char* filters) {
  FilterSource source;
  std::istringstream lines(filters == nullptr ? "" : filters);
  for (std::string line; std::getline(lines >> std::ws, line);)
    source.specs.push_back(line.substr(0, line.find('\r')));
  return source.load({});
}

std::vector<Point> points_of(const double* xy, std::int64_t count) {
  check_bead_count(count);
  const auto* points = reinterpret_cast<const Point*>(needed(xy, "xy"));
  return {points, points + count};
}

Frames::Frames(const void* pixels, const beadloop_layout* layout)
    : frames_(needed(layout, "layout")->frames) {
  const auto [width, height, bits, frames, row_bytes, frame_bytes] = *layout;
  check_image_size(width, height);
  if (frames < 1) throw InputError("there must be at least one frame, not {}", frames);
  if (bits != 32 && (bits < 1 || bits > 16))
    throw InputError("bits must be 1 to 16, or 32 for floats, not {}", bits);
  const ImageFormat format =
      bits == 32 ? ImageFormat{width, height, PixelType::f32} : ImageFormat::of_depth(width, height, bits);
  const auto packed = static_cast<std::int64_t>(format.row_bytes());
  if (row_bytes != 0 && (row_bytes < packed || row_bytes > INT32_MAX))
    throw InputError("rows of {} bytes cannot be {} bytes apart", packed, row_bytes);
  first_ = {static_cast<const std::byte*>(needed(pixels, "pixels")), format,
            static_cast<std::size_t>(row_bytes == 0 ? packed : row_bytes)};
  frame_bytes_ = frame_bytes == 0 ? static_cast<std::int64_t>(first_.stride_bytes) * height : frame_bytes;
  if ((reinterpret_cast<std::uintptr_t>(pixels) | first_.stride_bytes | frame_bytes_) %
          pixel_bytes(format.type) !=
      0)
    throw InputError("pixels of {0} bytes must lie at multiples of {0}", pixel_bytes(format.type));
}

}  // namespace beadloop::binding
