#pragma once

#pragma GCC visibility push(default)
#include <beadloop.h>
#pragma GCC visibility pop

#include <functional>
#include <string>
#include <vector>

#include "core/calibration.hpp"
#include "core/error.hpp"
#include "core/movie.hpp"

struct beadloop_calibration {
  explicit beadloop_calibration(beadloop::Calibration given);

  beadloop::Calibration calibration;
  std::vector<std::string> warnings;
};

namespace beadloop::binding {

/// Runs `body`, and turns whatever it throws into a code and the thread's last error.
int guarded(const std::function<void()>& body) noexcept;

/// Throws InputError for a null pointer.
template <class T>
T* needed(T* pointer, const char* name) {
  if (pointer == nullptr) throw InputError("'{}' is NULL", name);
  return pointer;
}

/// Long work on this thread ends early once this is set, and points to something other than 0.
inline thread_local const std::int32_t* cancelled = nullptr;
/// As a ProgressFn.
void stop_if_cancelled(double fraction);

std::vector<Point> points_of(const double* xy, std::int32_t count);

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
