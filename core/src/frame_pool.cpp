#include "core/frame_pool.hpp"

#include <cstring>

#include "core/huge_pages.hpp"

namespace beadloop {
namespace {

// A GPU reads host memory in requests that never cross a line of this size.
constexpr std::size_t kRowAlignment = 128;

}  // namespace

FramePool::Layout FramePool::padded(const ImageFormat& format) {
  const std::size_t stride = (format.row_bytes() + kRowAlignment - 1) / kRowAlignment * kRowAlignment;
  return {format, stride, stride * format.height};
}

FramePool::FramePool(const Layout& layout, int count) : layout_(layout), count_(count) {
  const std::size_t bytes = layout.buffer_bytes * count;
  memory_ = {static_cast<std::byte*>(map_huge_pages(bytes)),
             [bytes](std::byte* block) { unmap_pages(block, bytes); }};
  std::memset(memory_.get(), 0, bytes);
}

std::optional<std::size_t> FramePool::index_of(const ImageView& frame) const {
  const std::size_t offset =
      reinterpret_cast<std::uintptr_t>(frame.data) - reinterpret_cast<std::uintptr_t>(memory_.get());
  if (offset >= memory().size() || offset % layout_.buffer_bytes != 0) return std::nullopt;
  return offset / layout_.buffer_bytes;
}

bool FramePool::aligned_to(std::size_t bytes) const {
  return (reinterpret_cast<std::uintptr_t>(memory_.get()) | layout_.stride_bytes | layout_.buffer_bytes) %
             bytes ==
         0;
}

MutableImageView FramePool::operator[](int index) const {
  return {memory_.get() + layout_.buffer_bytes * index, layout_.format, layout_.stride_bytes};
}

}  // namespace beadloop
