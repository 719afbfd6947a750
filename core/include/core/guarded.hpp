#pragma once

#include <mutex>
#include <utility>

namespace beadloop {

/// A value that threads other than the loop's share, with the lock that it cannot be reached without.
template <class T>
class Guarded {
 public:
  Guarded() = default;
  explicit Guarded(T value) : value_(std::move(value)) {}

  /// Calls use(value) under the lock, and returns a copy of its result.
  auto with(auto&& use) {
    const std::scoped_lock lock(mutex_);
    return use(value_);
  }
  auto with(auto&& use) const {
    const std::scoped_lock lock(mutex_);
    return use(value_);
  }
  [[nodiscard]] T copy() const {
    return with([](const T& value) { return value; });
  }

 private:
  mutable std::mutex mutex_;
  T value_{};
};

}  // namespace beadloop
