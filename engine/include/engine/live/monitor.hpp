#pragma once

#include <map>

#include "core/guarded.hpp"
#include "core/report.hpp"

namespace beadloop {

/// What the loop has lately seen of each bead. Thread-safe.
class Monitor {
 public:
  struct Bead {
    Position raw;
    Physical physical;
    std::optional<Point> last_valid;
    /// For how long it has been lost in every frame.
    std::int64_t lost_ns = 0;
    /// Of all its valid heights, before its zero is taken off.
    double sum_um = 0;
    std::int64_t heights = 0;
  };

  /// Before the loop gets a set-up.
  void announce(std::shared_ptr<const RunSetup> setup);
  /// From one thread. Returns the frame's set-up, which is good until the next call.
  const RunSetup& add(const Message& frame);

  /// One for each bead of a set-up, which may be newer than the last frame. They then have its zeros and
  /// references already, and one that has another model has not been seen.
  [[nodiscard]] std::vector<Bead> beads(const RunSetup& setup) const;
  /// How many frames it has seen, and the last.
  [[nodiscard]] std::pair<std::int64_t, Report> progress() const;

 private:
  struct Seen {
    std::map<std::uint32_t, std::shared_ptr<const RunSetup>> coming;
    std::shared_ptr<const RunSetup> setup = std::make_shared<const RunSetup>();
    std::vector<Bead> beads;
    std::int64_t frames = 0;
    Report last;

    [[nodiscard]] std::vector<Bead> beads_for(const RunSetup& other) const;
  };

  Guarded<Seen> seen_{Seen()};
};

}  // namespace beadloop
