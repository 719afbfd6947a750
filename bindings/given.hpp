// What a caller in another language gives, as the engine takes it.
#pragma once

#pragma GCC visibility push(default)
#include <beadloop.h>
#pragma GCC visibility pop

#include "engine/sources.hpp"

namespace beadloop::binding {

/// Throws InputError for a null pointer.
template <class T>
T* needed(T* pointer, const char* name) {
  if (pointer == nullptr) throw InputError("'{}' is NULL", name);
  return pointer;
}

/// From a spec on each line, or from null.
FilterChain chain_of(const char* filters);

std::vector<Point> points_of(const double* xy, std::int64_t count);

/// The caller's frames.
class Frames final : public Movie {
 public:
  /// Throws InputError if the layout makes no sense.
  Frames(const void* pixels, const beadloop_layout* layout);

  [[nodiscard]] ImageView operator[](std::int64_t index) const {
    return {first_.data + index * frame_bytes_, first_.format, first_.stride_bytes};
  }
  [[nodiscard]] ImageFormat format() const override { return first_.format; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }
  void read(std::int64_t index, const MutableImageView& into) override { copy_pixels((*this)[index], into); }

 private:
  ImageView first_;
  std::int64_t frames_;
  std::int64_t frame_bytes_;
};

}  // namespace beadloop::binding
