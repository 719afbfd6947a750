#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace beadloop {

/// A count that one thread raises, without a locked instruction, and that any thread may read.
class Counter {
 public:
  void add(std::uint64_t amount) { value_.store(get() + amount, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

/// Durations from 1 ns to hours, to within 1%, in fixed memory.
class Histogram {
 public:
  /// From one thread only. Real-time-safe.
  void add(std::int64_t duration_ns);

  /// The duration that this fraction of all stay within, rounded up; 0 while there are none. Thread-safe.
  [[nodiscard]] std::int64_t quantile_ns(double fraction) const;
  [[nodiscard]] double quantile_us(double fraction) const {
    return 1e-3 * static_cast<double>(quantile_ns(fraction));
  }

 private:
  static constexpr int kMantissaBits = 7;
  static constexpr int kOctaves = 38;
  std::array<Counter, (kOctaves + 1) << kMantissaBits> bins_;
};

}  // namespace beadloop
