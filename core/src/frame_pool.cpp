#include "core/frame_pool.hpp"

#include <cstring>

#include "core/huge_pages.hpp"

namespace beadloop {
namespace {

// A GPU reads host memory in requests that never cross a line of this size.
constexpr std::size_t kRowAlignment = 128;

}  // namespace

FramePool::FramePool(const ImageFormat& format, int count)
    : format_(format), count_(count), stride_bytes_(stride_bytes(format)) {
  const std::size_t bytes = stride_bytes_ * format.height * count;
  void* block = map_huge_pages(bytes);
  std::memset(block, 0, bytes);
  memory_ = {static_cast<std::byte*>(block), bytes};
}

std::size_t FramePool::stride_bytes(const ImageFormat& format) {
  return (format.row_bytes() + kRowAlignment - 1) / kRowAlignment * kRowAlignment;
}

FramePool::~FramePool() {
  unmap_pages(memory_.data(), memory_.size());
}

std::optional<std::size_t> FramePool::offset_of(const ImageView& frame) const {
  const std::size_t offset =
      reinterpret_cast<std::uintptr_t>(frame.data) - reinterpret_cast<std::uintptr_t>(memory_.data());
  if (offset >= memory_.size() || offset % (stride_bytes_ * format_.height) != 0) return std::nullopt;
  return offset;
}

MutableImageView FramePool::operator[](int index) const {
  return {memory_.data() + stride_bytes_ * format_.height * index, format_, stride_bytes_};
}

}  // namespace beadloop
