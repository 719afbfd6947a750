#pragma once

#include <cstdint>
#include <optional>

#include "core/frame_pool.hpp"
#include "core/image.hpp"

namespace beadloop {

struct Frame {
  ImageView image;
  /// The camera's count, unwrapped. It always rises; a gap means frames that nobody tracked.
  std::uint64_t number = 0;
  /// The camera's own timestamp, or 0.
  std::int64_t camera_time_ns = 0;
  /// When the last pixel was in host memory, on the loop's clock.
  std::int64_t complete_ns = 0;
};

/// A live source of frames, used from the loop's thread only.
class Camera {
 public:
  virtual ~Camera() = default;

  /// The memory in which every frame will lie.
  [[nodiscard]] virtual const FramePool& pool() const = 0;

  /// Begins the acquisition. Not real-time-safe.
  virtual void start() = 0;

  /// The newest frame not yet handed out, waiting for one until the deadline. Older frames are skipped.
  /// The pixels stay untouched until the next call. Real-time-safe.
  virtual std::optional<Frame> newest(std::int64_t deadline_ns) = 0;
};

}  // namespace beadloop
