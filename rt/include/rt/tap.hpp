#pragma once

#include <atomic>
#include <vector>

#include "core/report.hpp"
#include "rt/histogram.hpp"

namespace beadloop {

/// Carries messages from the loop to one slower thread. When that thread falls behind, it loses frames and
/// the loop loses nothing.
class Tap {
 public:
  explicit Tap(std::size_t bytes) : words_(bytes / 8) {}

  // From the loop's thread. Real-time-safe.

  /// Starts a message, and returns room for its patches. Null if the tap is full, which counts unless it is
  /// late.
  std::byte* begin(Report report, std::span<const Position> positions, std::size_t most_patch_bytes,
                   bool late = false);
  void commit(std::size_t patch_bytes);

  /// From the reader's thread: calls read(message) for each that waits, for as long as that returns true.
  template <class Read>
  void drain(Read&& read) {
    const std::uint64_t end = head_.load(std::memory_order_acquire);
    for (std::uint64_t at = tail_.load(std::memory_order_relaxed); at != end;) {
      const std::uint64_t* first = &words_[at % words_.size()];
      const std::uint64_t length = *first & ~kLate;
      const bool go_on =
          length == 0 || read(Message(std::as_bytes(std::span(first + 1, length)), *first != length));
      at += length == 0 ? words_.size() - at % words_.size() : 1 + length;
      tail_.store(at, std::memory_order_release);
      if (!go_on) return;
    }
  }

  [[nodiscard]] std::uint64_t missed() const { return missed_.get(); }

 private:
  static constexpr std::uint64_t kLate = std::uint64_t{1} << 63;

  /// Each message follows its length, which may have kLate added. A length of 0 says that the next is at the
  /// start.
  std::vector<std::uint64_t> words_;
  alignas(64) std::atomic<std::uint64_t> head_ = 0;
  std::uint64_t begun_ = 0;
  Counter missed_;
  alignas(64) std::atomic<std::uint64_t> tail_ = 0;
};

}  // namespace beadloop
