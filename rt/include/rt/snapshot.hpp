#pragma once

#include <atomic>
#include <chrono>

#include "core/camera.hpp"

namespace beadloop {

/// Lets one other thread at a time have a copy of a frame.
class Snapshot {
 public:
  explicit Snapshot(const ImageFormat& format) : pool_(format, 1) {}

  /// From the loop's thread, after the datagrams. Real-time-safe.
  void offer(const Frame& frame, const Camera& camera);

  /// Waits for a frame that is complete after this time. It is then the pool's only one.
  bool take(std::int64_t after_ns, std::chrono::milliseconds patience);
  [[nodiscard]] const FramePool& pool() const { return pool_; }

 private:
  enum class State : std::uint8_t { idle, wanted, copying };

  FramePool pool_;
  std::int64_t after_ns_ = 0;
  std::atomic<State> state_ = State::idle;
};

}  // namespace beadloop
