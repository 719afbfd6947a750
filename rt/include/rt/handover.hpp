#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

namespace beadloop {

/// The one way in which the loop and another thread share anything but the stream of frames. An owner lends
/// an item to a borrower, and at any moment just one of the two may touch it.
template <class Item>
class Handover {
 public:
  // The owner's side, for one thread at a time.

  /// Real-time-safe.
  void lend(Item& item) {
    item_ = &item;
    state_.store(State::lent, std::memory_order_release);
  }
  [[nodiscard]] bool is_back() const { return state_.load(std::memory_order_acquire) == State::back; }
  /// Returns whether the borrower had finished with it. It waits only while that is using it.
  bool take_back() {
    for (State seen = State::lent; !state_.compare_exchange_strong(seen, State::back); seen = State::lent) {
      if (seen == State::back) return true;
      // The borrower may need this core, and have a lower priority.
      std::this_thread::sleep_for(std::chrono::microseconds(10));
    }
    return false;
  }

  /// The borrower's side: if an item is lent, calls use(item), which returns whether it has finished with it.
  /// Real-time-safe.
  void borrow(auto&& use) {
    State lent = State::lent;
    if (state_.load(std::memory_order_relaxed) != lent ||
        !state_.compare_exchange_strong(lent, State::in_use))
      return;
    try {
      state_ = use(*item_) ? State::back : State::lent;
    } catch (...) {
      state_ = State::lent;
      throw;
    }
  }

 private:
  enum class State : std::uint8_t { back, lent, in_use };

  Item* item_ = nullptr;
  std::atomic<State> state_ = State::back;
};

}  // namespace beadloop
