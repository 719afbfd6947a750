#pragma once

#include <boost/lockfree/spsc_queue.hpp>
#include <cstdint>
#include <span>
#include <vector>

#include "core/position.hpp"
#include "rt/histogram.hpp"

namespace beadloop {

/// Carries whole frames of positions from the loop to one slower thread. When that thread falls behind, it
/// loses frames and the loop loses nothing.
class Tap {
 public:
  Tap(std::size_t beads, std::size_t frames) : numbers_(frames), positions_(frames * beads), frame_(beads) {}

  /// From the loop's thread. Real-time-safe.
  void offer(std::uint64_t frame, std::span<const Position> positions) {
    if (numbers_.write_available() == 0) {
      missed_.add(1);
      return;
    }
    positions_.push(positions.data(), positions.size());
    numbers_.push(frame);
  }

  /// From the reader's thread: calls read(frame, positions) for each frame that waits.
  template <class Read>
  void drain(Read&& read) {
    // A frame's number leaves the queue last, so that a free number always means room for its positions.
    for (std::size_t waiting = numbers_.read_available(); waiting > 0; --waiting) {
      positions_.pop(frame_.data(), frame_.size());
      read(numbers_.front(), std::span<const Position>(frame_));
      numbers_.pop();
    }
  }

  [[nodiscard]] std::uint64_t missed() const { return missed_.get(); }

 private:
  boost::lockfree::spsc_queue<std::uint64_t> numbers_;
  boost::lockfree::spsc_queue<Position> positions_;
  std::vector<Position> frame_;
  Counter missed_;
};

}  // namespace beadloop
