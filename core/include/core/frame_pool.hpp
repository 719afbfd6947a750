#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "core/image.hpp"

namespace beadloop {

/// Frame buffers in one block, so that it can be locked and registered with a GPU at once.
class FramePool {
 public:
  struct Layout {
    ImageFormat format;
    /// From row to row, and from buffer to buffer.
    std::size_t stride_bytes = 0;
    std::size_t buffer_bytes = 0;
    bool operator==(const Layout&) const = default;
  };

  /// The layout that suits GPUs best.
  static Layout padded(const ImageFormat& format);
  static std::size_t stride_bytes(const ImageFormat& format) { return padded(format).stride_bytes; }

  /// These two allocate and pre-fault their memory.
  FramePool(const ImageFormat& format, int count) : FramePool(padded(format), count) {}
  FramePool(const Layout& layout, int count);
  /// Over memory that someone else writes, and that may be mapped for reading only.
  FramePool(const Layout& layout, int count, std::shared_ptr<std::byte> memory)
      : layout_(layout), count_(count), memory_(std::move(memory)), read_only_(true) {}
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;

  /// Thread-safe and real-time-safe.
  [[nodiscard]] MutableImageView operator[](int index) const;
  /// Which of these buffers a frame is, if any. Thread-safe and real-time-safe.
  [[nodiscard]] std::optional<std::size_t> index_of(const ImageView& frame) const;
  [[nodiscard]] int size() const { return count_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] std::span<std::byte> memory() const { return {memory_.get(), layout_.buffer_bytes * count_}; }
  [[nodiscard]] bool read_only() const { return read_only_; }
  /// Whether every row starts on a multiple of this.
  [[nodiscard]] bool aligned_to(std::size_t bytes) const;

 private:
  Layout layout_;
  int count_;
  std::shared_ptr<std::byte> memory_;
  bool read_only_ = false;
};

}  // namespace beadloop
