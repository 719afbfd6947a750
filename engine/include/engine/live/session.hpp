#pragma once

#include <functional>
#include <future>

#include "engine/live/monitor.hpp"
#include "engine/live/run_state.hpp"
#include "rt/snapshot.hpp"

namespace beadloop {

/// A camera that gives no frame for this long is taken to be silent.
inline constexpr std::chrono::seconds kCameraPatience{5};

/// A live run, assembled: camera, back end, consumers, and the loop on a thread of its own.
class Session {
 public:
  using SeeFn = std::function<void(const Message&, const RunSetup&)>;

  /// The state as of one pause between two frames.
  struct Present {
    /// Its places are those of that moment.
    RunState state;
    DriftFollower::Memory references;
  };

  /// The settings, the feed and the front end must outlive it.
  Session(const RunSettings& run, Feed& feed, RunState first, const FrontEnd& user,
          const DriftFollower::Memory& references = {});

  /// Runs until the time is over or the user interrupts. Meanwhile the calling thread gives `see` the frames
  /// that were tracked, and often calls `idle`. Neither may wait for anything.
  void run(std::optional<double> seconds, const SeeFn& see, const std::function<void()>& idle = [] {});

  // The rest are thread-safe. Those that need the loop wait for it to begin.

  [[nodiscard]] std::shared_ptr<const RunState> state() const;
  Present present();

  /// Has a copy of the present state edited, prepares all that this needs, and returns once the loop has
  /// taken it. If anything throws, nothing has changed. `edit` is called again if a failover comes between,
  /// so it must have no other effect.
  void change(const std::function<void(RunState&)>& edit);

  /// Copies a frame that is complete after this time. Throws if the camera gives none.
  Present take_frame(std::int64_t after_ns, const MutableImageView& into);
  /// Likewise, one whose exposure begins after this call.
  Present take_fresh_frame(const MutableImageView& into);

  /// As glance() of rt/snapshot.hpp. Throws if the camera gives no frames.
  Image glance(const Window& window);

  [[nodiscard]] const LoopStatistics& statistics() const { return loop_.statistics(); }
  [[nodiscard]] const Monitor& monitor() const { return monitor_; }
  [[nodiscard]] Monitor& monitor() { return monitor_; }
  /// For people to read.
  [[nodiscard]] const std::string& camera() const { return camera_; }
  [[nodiscard]] bool ended() const { return loop_.ended(); }

 private:
  /// A state, and what the loop works with while that holds.
  struct Stage {
    Stage(RunState given, std::shared_ptr<Backend> tracker, Clock& clock);

    std::shared_ptr<const RunState> state;
    std::shared_ptr<Backend> backend;
    Publisher publisher;
    std::optional<PatchCutter> patches;
    Loop::Stage parts;
  };

  [[nodiscard]] BackendOptions options_for(const RunState& state) const;
  [[nodiscard]] std::shared_ptr<Backend> owned(std::unique_ptr<Backend> backend, const RunState& state) const;
  std::shared_ptr<Stage> first_stage(RunState state, const DriftFollower::Memory& references);
  /// `sample` is made if a new tracker needs a frame, and must stay until the loop has taken the stage.
  std::shared_ptr<Stage> next_stage(const Stage& now, RunState state, std::optional<FramePool>& sample);
  void announce(const std::shared_ptr<const RunState>& state);
  void apply(const std::function<void(RunState&)>& edit);
  /// At the first pause for which `is_ready` holds. Nothing if none comes in time.
  std::optional<Present> present_when(Loop::ErrandKind kind, const Loop::Errand& is_ready,
                                      Loop::Deadline deadline);
  /// Moves the tracking to the CPU once the back end has failed.
  void watch_for_a_fault(std::future<void>& recovery);

  // These never change.
  const RunSettings* run_;
  Feed* feed_;
  const FrontEnd* user_;
  std::string camera_;

  /// The loop writes to it, and the thread in run() reads it for the monitor.
  Tap tap_;
  Monitor monitor_;
  /// That thread's own.
  bool recovering_ = false;
  std::atomic<bool> faulted_ = false;

  // The locks, in the order in which they are taken.
  /// Users' changes take turns, while they are prepared too. A failover does not wait for them.
  std::mutex turn_;
  /// Held only from announcing a stage until the loop has it.
  std::mutex commit_;
  Guarded<std::shared_ptr<Stage>> stage_;

  Loop loop_;
};

}  // namespace beadloop
