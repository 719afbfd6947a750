#pragma once

#include <map>

#include "engine/live/feed.hpp"
#include "engine/live/recorder.hpp"

namespace beadloop {

/// All of a run that can change while it runs. A change edits a copy, so none of this touches a file or a
/// device. The functions throw InputError for what the user must mend.
struct RunState {
  using Ids = std::vector<std::uint32_t>;

  /// Each bead's `start` is where it was at the last change.
  RunSetup setup;
  std::vector<std::shared_ptr<Outlet>> outlets;
  std::shared_ptr<Recorder> recorder;
  /// What the user called that recording.
  std::string recording_name;
  /// The camera's settings that have been changed since it was opened.
  std::map<std::string, double> knobs;
  /// Where the beads that the user has removed are now. They move with the field.
  std::vector<Point> removed;
  /// No number is used twice.
  std::uint32_t next_bead = 0;
  int next_consumer = 0;

  // The session sets these.

  /// What does the tracking, for people to read.
  std::string backend;
  /// Why the CPU has taken over, if it has.
  std::string fault;
  /// As Backend::locate() gave it with the places above.
  Point field_shift;

  /// Opens the consumers' sockets.
  static RunState of(RunSetup setup, std::span<const ConsumerSettings> consumers);

  /// Two places this close are one bead's: further than a tether lets it wander, and nearer than two can lie.
  [[nodiscard]] double same_bead_px() const { return 0.25 * setup.sensor_roi_px(); }

  /// Returns their numbers. None may be tracked already.
  Ids add_beads(std::span<const Point> places);
  /// Those of the places that are neither tracked nor removed.
  [[nodiscard]] std::vector<Point> untaken(std::span<const Point> places) const;
  void remove_beads(const Ids& ids);

  /// Gives a bead one of the newest calibration's models, and clears its zero.
  void give_model(TrackedBead& bead, int model) const;
  /// Makes a calibration the newest. With another region size, no bead keeps its model or its zero.
  void use(std::shared_ptr<const Calibration> calibration);
  /// A reference must have z once any bead has.
  void unmark_references_without_z();

  /// Gives it the next number, which it returns. While there are no beads, it may name those that are to
  /// come.
  int add_consumer(const std::shared_ptr<Outlet>& outlet);
};

/// Throws InputError for a bad address.
std::shared_ptr<Outlet> open_outlet(const ConsumerSettings& settings);

/// What a run's settings have it track at the start. Simulated beads are calibrated now, unless they name a
/// source.
RunSetup first_setup(const RunSettings& run, Feed& feed, const FrontEnd& user);

}  // namespace beadloop
