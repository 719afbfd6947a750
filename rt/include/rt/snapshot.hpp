#pragma once

#include <atomic>
#include <chrono>
#include <optional>

#include "core/camera.hpp"

namespace beadloop {

/// A part of the image, and every how many pixels of it are wanted.
struct Window {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
  int step = 1;

  [[nodiscard]] int rows() const { return (height + step - 1) / step; }
  [[nodiscard]] int columns() const { return (width + step - 1) / step; }
};

/// Lets one other thread at a time have a copy of a frame.
class Snapshot {
 public:
  explicit Snapshot(const ImageFormat& format) : pool_(format, 1) {}

  /// From the loop's thread, after the datagrams. `interval_ns` is from frame to frame. Real-time-safe.
  void offer(const Frame& frame, const Camera& camera, std::int64_t interval_ns);

  /// Waits for a frame that is complete after this time. It is then the pool's only one.
  bool take(std::int64_t after_ns, std::chrono::milliseconds patience);
  [[nodiscard]] const FramePool& pool() const { return pool_; }

  /// A picture for people, which may come from several frames so as to delay none. The window must lie in the
  /// image.
  std::optional<Image> glance(const Window& window, std::chrono::milliseconds patience);

 private:
  enum class State : std::uint8_t { idle, wanted, copying };
  struct Wish {
    Window window;
    std::int64_t after_ns = 0;
    bool at_once = false;
    int next_row = 0;
  };

  bool await(const Wish& wish, std::chrono::milliseconds patience);

  FramePool pool_;
  Wish wish_;
  std::atomic<State> state_ = State::idle;
};

}  // namespace beadloop
