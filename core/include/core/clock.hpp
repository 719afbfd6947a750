#pragma once

#include <cstdint>

namespace beadloop {

inline constexpr std::int64_t kNsPerSecond = 1'000'000'000;

/// Monotonic time. It is injected so that tests never sleep. Both methods are real-time-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual std::int64_t now_ns() = 0;
  /// Returns at once for a time in the past.
  virtual void wait_until(std::int64_t time_ns) = 0;
};

}  // namespace beadloop
