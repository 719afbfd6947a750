#include "rt/snapshot.hpp"

#include <thread>

namespace beadloop {

void Snapshot::offer(const Frame& frame, const Camera& camera) {
  State wanted = State::wanted;
  if (state_.load(std::memory_order_relaxed) != wanted ||
      !state_.compare_exchange_strong(wanted, State::copying))
    return;
  const bool fresh = frame.complete_ns > after_ns_;
  if (fresh) copy_pixels(frame.image, pool_[0]);
  state_ = fresh && camera.intact() ? State::idle : State::wanted;
}

bool Snapshot::take(std::int64_t after_ns, std::chrono::milliseconds patience) {
  const auto end = std::chrono::steady_clock::now() + patience;
  after_ns_ = after_ns;
  for (state_ = State::wanted; state_ != State::idle;
       std::this_thread::sleep_for(std::chrono::microseconds(200))) {
    State wanted = State::wanted;
    if (std::chrono::steady_clock::now() > end && state_.compare_exchange_strong(wanted, State::idle))
      return false;
  }
  return true;
}

}  // namespace beadloop
