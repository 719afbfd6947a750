#include "boundary.hpp"

#include <array>
#include <atomic>
#include <cstdio>

#include "core/regions.hpp"

namespace beadloop::binding {
namespace {

// Of a fixed size, so that telling of a lack of memory needs none.
thread_local std::array<char, 2048> last_error{};

int failed(int code, const char* cause) {
  std::snprintf(last_error.data(), last_error.size(), "%s", cause);
  return code;
}

}  // namespace

int guarded(const std::function<void()>& body) noexcept {
  try {
    body();
    return BEADLOOP_OK;
  } catch (const InputError& error) {
    return failed(BEADLOOP_BAD_INPUT, error.what());
  } catch (const std::bad_alloc&) {
    return failed(BEADLOOP_FAILED, "there is not enough memory");
  } catch (const std::exception& error) {
    return failed(BEADLOOP_FAILED, error.what());
  } catch (...) {
    return failed(BEADLOOP_FAILED, "a library failed without saying why");
  }
}

void stop_if_cancelled(double /*fraction*/) {
  if (cancelled != nullptr && std::atomic_ref(*const_cast<std::int32_t*>(cancelled)).load() != 0)
    throw std::runtime_error("interrupted");
}

std::vector<Point> points_of(const double* xy, std::int32_t count) {
  if (count < 1 || count > kMaxBeads)
    throw InputError("there must be 1 to {} beads, not {}", kMaxBeads, count);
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

beadloop_calibration::beadloop_calibration(beadloop::Calibration given) : calibration(std::move(given)) {
  for (const beadloop::BeadModel& model : calibration.models)
    warnings.push_back(model.usable() ? model.warnings
                                      : "it is set aside, and will always be lost: " + model.failure);
  warnings.resize(calibration.beads.size());
}

const char* beadloop_last_error() {
  return beadloop::binding::last_error.data();
}
