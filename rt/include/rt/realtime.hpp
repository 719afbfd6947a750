#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/clock.hpp"
#include "core/setting.hpp"

namespace beadloop {

/// CLOCK_MONOTONIC. A sleep ends 50 to 100 us late, so a wait sleeps short and spins the rest. Thread-safe.
class MonotonicClock final : public Clock {
 public:
  static constexpr std::int64_t kSpinNs = 250'000;
  /// A core that has slept has lost its caches, which makes a large frame's datagrams take twice as long.
  static constexpr std::int64_t kLavishSpinNs = 6'000'000;

  explicit MonotonicClock(std::int64_t spin_ns = kSpinNs) : spin_ns_(spin_ns) {}

  [[nodiscard]] std::int64_t now_ns() override;
  void wait_until(std::int64_t time_ns) override;

 private:
  std::int64_t spin_ns_;
};

struct RealtimeSettings {
  /// SCHED_FIFO priority of the loop's thread, or 0 to leave it as it is.
  int priority = 80;
  /// The loop's core and then its workers'. Empty to start from the core that the program is on.
  std::vector<int> cpus;
  bool lock_memory = true;

  static void declare(auto& s, auto&& visit) {
    visit({"priority", 0, 99,
           "The SCHED_FIFO priority of the loop, of the thread that receives frames, and of workers while "
           "they work; 0 for none"},
          s.priority);
    visit({"cpus", 0, 65535,
           "The core for the loop, and then those for its workers. By default they start from the core that "
           "the program is on"},
          s.cpus);
    visit({"lock_memory", "Keep all memory in RAM, so that the loop never waits for a page"}, s.lock_memory);
  }
};

/// What a run would like and the host refuses.
struct Refusal {
  std::string what;
  std::string remedy;
};

/// Gives the loop's threads their cores, and the loop its priority and locked memory.
class Realtime {
 public:
  /// Throws InputError if a core is not one that this process may move to.
  explicit Realtime(RealtimeSettings settings);

  /// How many threads tracking should use: all the cores that were named, else all but one.
  [[nodiscard]] int threads() const { return threads_; }

  /// The loop's core, and then those that workers may have.
  [[nodiscard]] const std::vector<int>& cpus() const { return settings_.cpus; }

  /// How long before a frame the loop should stop sleeping: longer when cores can be spared.
  [[nodiscard]] std::int64_t spin_ns() const;

  /// Pins the calling thread. The loop is thread 0.
  void pin(int thread) const;

  /// Gives the calling thread the loop's priority, if that is permitted.
  [[nodiscard]] bool raise_priority() const;

  /// Gives the calling thread its priority as the loop. `spinning_fps` is as for enter().
  [[nodiscard]] std::optional<Refusal> take_priority(double spinning_fps) const;

  /// Locks all memory that the program has, and all that it will have.
  [[nodiscard]] std::optional<Refusal> lock_memory() const;

  /// Called on the loop's thread, after everything is allocated. Returns a line on what was refused and how
  /// to permit it, or nothing. `spinning_fps` is the rate at which the loop spins on the clock, or 0.
  [[nodiscard]] std::string enter(double spinning_fps) const;

 private:
  RealtimeSettings settings_;
  int threads_;
};

}  // namespace beadloop
