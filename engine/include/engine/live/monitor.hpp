#pragma once

#include <deque>
#include <map>

#include "core/guarded.hpp"
#include "core/report.hpp"
#include "engine/live/motion_meter.hpp"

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
    MotionMeter meter;
  };

  /// Of the valid heights in some frames.
  struct Heights {
    std::int64_t count = 0;
    double sum_um = 0;
    double lowest_um = INFINITY;

    void add(double um);
    [[nodiscard]] double mean_um() const { return sum_um / static_cast<double>(count); }
  };

  /// What is wanted of the frames that are complete after a time, and what they have shown so far.
  struct Survey {
    std::int64_t after_ns = 0;
    std::int64_t most_frames = std::numeric_limits<std::int64_t>::max();
    /// By each bead's number, before its zero is taken off.
    std::map<std::uint32_t, Heights> beads;
    Heights drift;
    std::int64_t frames = 0;
  };
  using SurveyPtr = std::shared_ptr<Guarded<Survey>>;

  /// Before the loop gets a set-up.
  void announce(std::shared_ptr<const RunSetup> setup);
  /// From one thread. Returns the frame's set-up, which is good until the next call.
  const RunSetup& add(const Message& frame);

  /// It is filled in for as long as the caller keeps it.
  [[nodiscard]] SurveyPtr start_survey(Survey survey);

  /// One for each bead of a set-up, which may be newer than the last frame. They then have its zeros and
  /// references already, and one that has another model has not been seen.
  [[nodiscard]] std::vector<Bead> beads(const RunSetup& setup) const;
  /// How many frames it has seen, and the last.
  [[nodiscard]] std::pair<std::int64_t, Report> progress() const;
  /// Between two tracked frames, lately. It is 0 before the second.
  [[nodiscard]] double period_s() const;
  /// When that frame was complete, or the next that was tracked. Nothing if it is still to come. Throws
  /// InputError if it is too long ago.
  [[nodiscard]] std::optional<std::int64_t> complete_ns(std::uint64_t frame) const;

 private:
  struct Seen {
    std::map<std::uint32_t, std::shared_ptr<const RunSetup>> coming;
    std::shared_ptr<const RunSetup> setup = std::make_shared<const RunSetup>();
    std::vector<Bead> beads;
    std::int64_t frames = 0;
    Report last;
    /// The number and the time of the latest frames.
    std::deque<std::pair<std::uint64_t, std::int64_t>> times;
    std::vector<std::weak_ptr<Guarded<Survey>>> surveys;

    [[nodiscard]] std::vector<Bead> beads_for(const RunSetup& other) const;
    void add_last_frame_to(Survey& survey) const;
  };

  Guarded<Seen> seen_{Seen()};
};

}  // namespace beadloop
