#pragma once

#include <deque>

#include "engine/live/channels.hpp"
#include "engine/rig/axis.hpp"

namespace beadloop {

class InstrumentMovie;

/// Throws InputError, naming the axis, for settings that cannot be right. It connects to nothing.
void check_axes(const std::vector<AxisSettings>& axes);

/// All the axes of a run. Thread-safe.
class Rig {
 public:
  using Targets = std::map<std::string, double>;

  /// The axes must have passed check_axes().
  /// A simulated instrument, if there is one, gives its own axes unless some are listed. It and the channels
  /// must outlive the rig.
  Rig(const std::vector<AxisSettings>& axes, InstrumentMovie* instrument, Channels& channels,
      const FrontEnd& user);

  [[nodiscard]] std::deque<Axis>& axes() { return axes_; }
  /// By its name, or else by its role. Throws InputError if there is none.
  [[nodiscard]] Axis& axis(const std::string& name);
  /// Null if there is none.
  [[nodiscard]] Axis* with_role(const std::string& role);

  /// Moves them all at once, and returns when they have come that far. If any is refused, none moves.
  void move(const Targets& targets, Instant asked, Axis::Stage stage = Axis::Stage::arrived);
  void home(const std::string& name, Instant asked);

  /// Stops every axis, and whatever holds one. It waits for nothing.
  void stop();
  /// As Axis::close().
  void close();
  [[nodiscard]] bool was_stopped_since(Instant time) const { return stopped_at_.load() >= time; }

 private:
  std::atomic<Instant> stopped_at_{Instant()};
  std::deque<Axis> axes_;
};

}  // namespace beadloop
