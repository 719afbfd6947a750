#pragma once

#include "control/live_stack.hpp"
#include "data_folder.hpp"
#include "formats/calibration_report.hpp"
#include "session.hpp"

namespace beadloop {

/// What a user does to a running loop. All of it is thread-safe, throws InputError for a bad request, and
/// then has changed nothing.
class Experiment {
 public:
  using Ids = std::vector<std::uint32_t>;

  /// The configuration and the feed must outlive it.
  Experiment(const Config& config, Feed& feed, const RunSetup& setup);

  [[nodiscard]] Session& session() { return session_; }
  [[nodiscard]] Feed& feed() { return *feed_; }
  [[nodiscard]] bool may_write() const { return folder_.exists(); }

  void turn(const std::string& knob, double value);

  Ids add_beads(const std::vector<Point>& places);
  /// Adds those that are not tracked yet.
  Ids find_beads();
  void remove_bead(std::uint32_t id);
  void set_references(const Ids& ids);

  /// Makes each bead's mean height over the next frames read as `z_um`. With no ids it is all but the
  /// references that have a height meanwhile. Returns which those were.
  Ids zero(const Ids& ids, int frames, double z_um);

  int add_consumer(const ConsumerSettings& settings);
  void remove_consumer(int id);

  std::shared_ptr<Recorder> start_recording(const std::string& name, bool pixels);
  /// Returns the recorder once it has finished.
  std::shared_ptr<Recorder> stop_recording();

  void set_channels(const std::map<std::string, double>& values);
  [[nodiscard]] std::map<std::string, double> channels() const;

  /// Takes frames for the focus stack, with the stage at this height.
  void add_plane(double z_um, int frames);
  void discard_planes();
  [[nodiscard]] std::int64_t stack_frames() const { return stack_frames_; }

  struct Calibrated {
    Path file;
    std::shared_ptr<const Calibration> calibration;
    /// Both have an entry for each of its beads.
    Ids ids;
    std::vector<BeadSummary> summaries;
  };
  /// Calibrates every bead from the stack, saves that, and tracks with it. The zeros are cleared.
  Calibrated calibrate(const std::string& name);

 private:
  Ids add_beads(const std::vector<Point>& places, bool skip_known);
  [[nodiscard]] std::shared_ptr<Recorder> new_recorder(const std::string& name, bool pixels,
                                                       const ImageFormat& format) const;

  Feed* feed_;
  DataFolder folder_;
  Session session_;
  /// These two change only within Session::change().
  std::uint32_t next_bead_;
  int next_consumer_;

  mutable std::mutex channels_mutex_;
  std::map<std::string, double> channels_;
  std::weak_ptr<Recorder> recorder_;

  std::mutex stack_mutex_;
  std::unique_ptr<LiveStack> stack_;
  std::atomic<std::int64_t> stack_frames_ = 0;
};

}  // namespace beadloop
