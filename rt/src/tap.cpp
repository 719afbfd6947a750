#include "rt/tap.hpp"

#include <algorithm>
#include <cstring>

namespace beadloop {

std::byte* Tap::begin(Report report, std::span<const Position> positions, std::size_t most_patch_bytes,
                      bool late) {
  const std::size_t fixed = (sizeof report + positions.size_bytes()) / 8;
  const std::size_t needed = 1 + fixed + most_patch_bytes / 8;
  const std::uint64_t head = head_.load(std::memory_order_relaxed);
  const std::size_t to_the_end = words_.size() - head % words_.size();
  begun_ = needed > to_the_end ? head + to_the_end : head;
  if (begun_ + needed - tail_.load(std::memory_order_acquire) > words_.size()) {
    if (!late) missed_.add(1);
    return nullptr;
  }
  words_[head % words_.size()] = 0;
  std::uint64_t* length = &words_[begun_ % words_.size()];
  *length = late ? fixed | kLate : fixed;
  report.missed = missed_.get();
  auto* bytes = reinterpret_cast<std::byte*>(length + 1);
  std::memcpy(bytes, &report, sizeof report);
  return std::ranges::copy(std::as_bytes(positions), bytes + sizeof report).out;
}

void Tap::commit(std::size_t patch_bytes) {
  const std::uint64_t length = (words_[begun_ % words_.size()] += patch_bytes / 8) & ~kLate;
  head_.store(begun_ + 1 + length, std::memory_order_release);
}

}  // namespace beadloop
