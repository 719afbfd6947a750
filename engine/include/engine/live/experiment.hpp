#pragma once

#include "engine/live/channels.hpp"
#include "engine/live/data_folder.hpp"
#include "engine/live/keeper.hpp"
#include "engine/live/live_stack.hpp"
#include "engine/rig/protocol_runner.hpp"
#include "engine/rig/regulator.hpp"
#include "engine/rig/sweep.hpp"
#include "formats/calibration_report.hpp"

namespace beadloop {

/// A live run, and each thing that a user can do to it. All of that is thread-safe, and is saved before it
/// returns. A bad request throws InputError. Whatever throws has changed nothing, and has left no file
/// behind.
class Experiment {
 public:
  using Ids = RunState::Ids;

  /// Opens the camera and sets up the tracker. Both must outlive it.
  Experiment(const RunSettings& run, const FrontEnd& user);

  /// As Session::run(). It then stops whatever moves, saves the state, and ends any recording.
  void run(
      std::optional<double> seconds, const Session::SeeFn& see, const std::function<void()>& idle = [] {});

  [[nodiscard]] Session& session() { return session_; }
  [[nodiscard]] Feed& feed() { return feed_; }
  [[nodiscard]] Channels& channels() { return channels_; }
  [[nodiscard]] const DataFolder& folder() const { return folder_; }
  [[nodiscard]] Rig& rig() { return rig_; }
  [[nodiscard]] Regulator& focus_lock() { return focus_lock_; }
  [[nodiscard]] Regulator& clamp() { return clamp_; }
  [[nodiscard]] ProtocolRunner& protocol() { return protocol_; }
  /// Why the state cannot be saved, or nothing.
  [[nodiscard]] std::string state_trouble() const { return keeper_.trouble(); }

  /// A knob that is an axis is only sent on its way.
  void turn(const std::string& knob, double value, Instant asked = std::chrono::steady_clock::now());

  /// Stops every axis, and with them any sweep, lock and protocol. It waits for nothing.
  void stop();

  void set_channels(const Channels::Values& values, const ChannelStamp& stamp);

  Ids add_beads(const std::vector<Point>& places);
  struct Found {
    Ids added;
    /// How many were left out because the user had removed them.
    std::size_t removed = 0;
  };
  /// Adds those that are in view, and neither tracked nor removed.
  Found find_beads();
  void remove_beads(const Ids& ids);
  /// These two return which those were.
  Ids remove_all_beads();
  Ids remove_lost_beads();
  /// Forgets the beads, the removed ones, the calibrations, the drift and the stack.
  void start_new_field();
  /// On the sensor. Another size leaves every bead without z, and discards the stack.
  void set_roi(int roi_px);

  void set_references(const Ids& ids);
  /// Returns the beads that were zeroed. `meanwhile` is called often, and may throw to give up.
  Ids zero(const ZeroRequest& request, const std::function<void()>& meanwhile = [] {});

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
  /// Takes a new stack by moving the focus, and a film by turning the magnet, and calibrates from them. If it
  /// fails, no stack is left.
  Calibrated sweep(const SweepRequest& request, const CalibrationRequest& calibration, Instant asked);
  /// How many of its planes are done, and of how many. Both are 0 while there is no sweep.
  [[nodiscard]] std::pair<int, int> sweep_progress() const { return sweep_progress_.copy(); }

  /// The HTML of the newest calibration's report. Throws InputError if there is none.
  [[nodiscard]] std::string calibration_report() const;
  /// The files in the data folder that load_calibration() takes, the newest first.
  [[nodiscard]] std::vector<std::string> calibration_files() const;
  /// As adopt_calibration().
  Ids load_calibration(const std::string& file);

 private:
  Session first_session(const RunSettings& run);
  /// Session::change(), and then saving.
  void commit(const std::function<void(RunState&)>& edit);
  std::shared_ptr<Recorder> new_recorder(const RecordingRequest& request, TentativeFiles& files);
  /// Waits for all of its frames.
  Monitor::Survey survey(Monitor::Survey wanted, const std::function<void()>& meanwhile);
  void take_channel_line(const TextListener::Line& line);
  /// Commits a change that may make the stack useless.
  void commit_regions(const std::function<void(RunState&)>& edit, bool always_discard);
  // These need the stack's lock.
  void clear_stack();
  void take_frames(LiveStack& into, double z_um, int frames);
  void take_plane(int frames, const std::function<double()>& z_um);
  Calibrated calibrate_from_stack(const CalibrationRequest& request);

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
  /// The film of a turn that goes with it, or null.
  std::unique_ptr<LiveStack> turn_;
  std::atomic<std::int64_t> stack_frames_ = 0;
  Guarded<std::pair<int, int>> sweep_progress_;

  // The threads of these use what stands above them.
  Rig rig_;
  Regulator focus_lock_;
  Regulator clamp_;
  ProtocolRunner protocol_;
  std::unique_ptr<TextListener> channel_listener_;
};

}  // namespace beadloop
