#pragma once

#include "engine/live/channels.hpp"
#include "engine/live/data_folder.hpp"
#include "engine/live/keeper.hpp"
#include "engine/live/live_stack.hpp"
#include "formats/calibration_report.hpp"

namespace beadloop {

struct ZeroRequest {
  /// By default all but the references that have a height meanwhile.
  std::optional<RunState::Ids> beads;
  int frames = 100;
  double z_um = 0;

  static void declare(auto& s, auto&& visit) {
    visit(kBeadsSetting, s.beads);
    visit({"frames", 1, 1e6, "How many to take the mean height over"}, s.frames);
    visit({"z_um", -kMaxHeightUm, kMaxHeightUm, "What that height is to read as"}, s.z_um);
  }
};

struct PlaneRequest {
  std::optional<double> z_um;
  int frames = 10;

  static void declare(auto& s, auto&& visit) {
    visit({"z_um", -kMaxHeightUm, kMaxHeightUm, "The height at which the stage has settled"}, s.z_um);
    visit({"frames", 1, 1000, "How many to take there"}, s.frames);
  }
};

struct CalibrationRequest {
  std::string name = "calibration";
  /// By default all that the stack shows.
  std::optional<RunState::Ids> beads;

  static void declare(auto& s, auto&& visit) {
    visit({"name", "What the file's name starts with"}, s.name);
    visit(kBeadsSetting, s.beads);
  }
};

struct RecordingRequest {
  std::string name = kRecordingName;
  bool pixels = false;

  static void declare(auto& s, auto&& visit) {
    visit({"name", "What the file's name starts with"}, s.name);
    visit({"pixels", "Keep the pixels around each bead"}, s.pixels);
  }
};

/// A live run, and each thing that a user can do to it. All of that is thread-safe, and is saved before it
/// returns. A bad request throws InputError. Whatever throws has changed nothing, and has left no file
/// behind.
class Experiment {
 public:
  using Ids = RunState::Ids;

  /// Opens the camera and sets up the tracker. Both must outlive it.
  Experiment(const RunSettings& run, const FrontEnd& user);

  /// As Session::run(). It then saves the state, and ends any recording.
  void run(
      std::optional<double> seconds, const Session::SeeFn& see, const std::function<void()>& idle = [] {});

  [[nodiscard]] Session& session() { return session_; }
  [[nodiscard]] Feed& feed() { return feed_; }
  [[nodiscard]] Channels& channels() { return channels_; }
  [[nodiscard]] bool may_write() const { return folder_.exists(); }
  /// Why the state cannot be saved, or nothing.
  [[nodiscard]] std::string state_trouble() const { return keeper_.trouble(); }

  void turn(const std::string& knob, double value);

  Ids add_beads(const std::vector<Point>& places);
  struct Found {
    Ids added;
    /// How many were left out because the user had removed them.
    std::size_t removed = 0;
  };
  /// Adds those that are in view, and neither tracked nor removed.
  Found find_beads();
  void remove_bead(std::uint32_t id);
  /// These two return which those were.
  Ids remove_all_beads();
  Ids remove_lost_beads();
  /// Forgets the beads, the removed ones, the calibrations, the drift and the stack.
  void start_new_field();
  /// On the sensor. Another size leaves every bead without z, and discards the stack.
  void set_roi(int roi_px);

  void set_references(const Ids& ids);
  /// Returns the beads that were zeroed.
  Ids zero(const ZeroRequest& request);

  int add_consumer(const ConsumerSettings& settings);
  void remove_consumer(int id);

  std::shared_ptr<Recorder> start_recording(const RecordingRequest& request);
  /// Returns the recorder once it has finished.
  std::shared_ptr<Recorder> stop_recording();

  /// Takes frames for the focus stack.
  void add_plane(const PlaneRequest& request);
  void discard_planes();
  [[nodiscard]] std::int64_t stack_frames() const { return stack_frames_; }

  struct Calibrated {
    Path file;
    std::shared_ptr<const Calibration> calibration;
    /// Both have an entry for each of its beads.
    Ids ids;
    std::vector<BeadSummary> summaries;
    /// Those that the stack does not show.
    Ids left_out;
  };
  /// Calibrates beads from the stack, saves that, and tracks with it. Their zeros are cleared, and the other
  /// beads stay as they are.
  Calibrated calibrate(const CalibrationRequest& request);
  /// The files in the data folder that load_calibration() takes, the newest first.
  [[nodiscard]] std::vector<std::string> calibration_files() const;
  /// As adopt_calibration().
  Ids load_calibration(const std::string& file);

 private:
  Session first_session(const RunSettings& run);
  /// Session::change(), and then saving.
  void commit(const std::function<void(RunState&)>& edit);
  std::shared_ptr<Recorder> new_recorder(const RecordingRequest& request, TentativeFiles& files);
  /// Waits until the monitor has seen enough frames.
  void await(const std::function<bool(std::int64_t frames, const Report& last)>& is_enough) const;
  /// Commits a change that may make the stack useless.
  void commit_regions(const std::function<void(RunState&)>& edit, bool always_discard);
  void clear_stack();

  const FrontEnd* user_;
  Feed feed_;
  DataFolder folder_;
  Keeper keeper_;
  Channels channels_;
  /// The recording that a run starts with stays only if the run does start.
  TentativeFiles first_files_;
  Session session_;

  // Each of these is taken before the session's locks, and none with another. They are held over slow work,
  // but only requests of the same kind wait for them.
  std::mutex camera_mutex_;
  std::mutex recording_mutex_;
  std::mutex stack_mutex_;

  /// Guarded by the last.
  std::unique_ptr<LiveStack> stack_;
  std::atomic<std::int64_t> stack_frames_ = 0;
  std::unique_ptr<TextListener> channel_listener_;
};

}  // namespace beadloop
