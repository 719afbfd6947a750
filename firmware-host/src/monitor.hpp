#pragma once

#include <map>
#include <mutex>

#include "core/report.hpp"

namespace beadloop {

/// What the loop has lately seen of each bead. Thread-safe.
class Monitor {
 public:
  struct Bead {
    Position raw;
    Physical physical;
    std::optional<Point> last_valid;
    /// Of all its valid heights, before its zero is taken off.
    double sum_um = 0;
    std::int64_t heights = 0;
  };

  /// Before the loop gets a set-up.
  void announce(const RunSetup& setup);
  /// From one thread. Returns the frame's set-up, which is good until the next call.
  const RunSetup& add(const Message& frame);

  [[nodiscard]] std::map<std::uint32_t, Bead> beads() const;
  /// How many frames it has seen, and the last.
  [[nodiscard]] std::pair<std::int64_t, Report> progress() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::uint32_t, RunSetup> coming_;
  RunSetup setup_;
  std::vector<Bead> beads_;
  std::int64_t frames_ = 0;
  Report last_;
};

}  // namespace beadloop
