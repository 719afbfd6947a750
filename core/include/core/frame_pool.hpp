#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "core/image.hpp"

namespace beadloop {

/// Frame buffers in one pre-faulted block, so that it can be locked and registered with a GPU at once.
class FramePool {
 public:
  FramePool(const ImageFormat& format, int count);
  ~FramePool();
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;

  /// How far apart the rows of such frames lie.
  static std::size_t stride_bytes(const ImageFormat& format);

  /// Thread-safe and real-time-safe.
  [[nodiscard]] MutableImageView operator[](int index) const;
  /// Where in memory() a frame starts, if it is one of these buffers. Thread-safe and real-time-safe.
  [[nodiscard]] std::optional<std::size_t> offset_of(const ImageView& frame) const;
  [[nodiscard]] int size() const { return count_; }
  [[nodiscard]] std::span<std::byte> memory() const { return memory_; }

 private:
  ImageFormat format_;
  int count_;
  std::size_t stride_bytes_;
  std::span<std::byte> memory_;
};

}  // namespace beadloop
