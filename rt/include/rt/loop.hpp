#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "core/backend.hpp"
#include "core/camera.hpp"
#include "core/clock.hpp"
#include "rt/handover.hpp"
#include "rt/histogram.hpp"
#include "rt/patches.hpp"
#include "rt/publisher.hpp"
#include "rt/rehearsal.hpp"
#include "rt/tap.hpp"

namespace beadloop {

/// Any thread may read these while the loop runs.
struct LoopStatistics {
  Counter tracked;
  /// Frames that never came, or that a newer one overtook.
  Counter dropped;
  /// Frames that came damaged, or were overwritten while they were read.
  Counter broken;
  Counter unsent_datagrams;
  /// From a frame being complete until its last datagram has been handed to the kernel.
  Histogram latency;
  /// Its parts: until the loop has the frame, waiting for positions, and sending them.
  Histogram waking;
  Histogram tracking;
  Histogram sending;

  [[nodiscard]] std::uint64_t untracked() const { return dropped.get() + broken.get(); }
  [[nodiscard]] std::uint64_t captured() const { return tracked.get() + untracked(); }
};

/// Camera, back end, datagrams: one frame at a time, with no allocation, lock or file once it runs.
class Loop {
 public:
  /// These must outlive the loop.
  struct Parts {
    Camera* camera;
    Clock* clock;
    Tap* monitor = nullptr;
  };

  /// What may change between two frames. It must stay until the loop has taken another.
  struct Stage {
    Backend* backend;
    Publisher* publisher;
    Tap* recorder = nullptr;
    PatchCutter* patches = nullptr;
    /// Whether a failure of the back end ends the run. Otherwise all beads are lost until another comes.
    bool last_resort = false;
  };

  /// The moment between two frames.
  struct Pause {
    /// The one that has just been sent, or null if none came.
    const Frame* frame;
    /// From frame to frame; 0 if unknown.
    std::int64_t interval_ns;
    const Camera* camera;
    const Stage* stage;
  };
  /// What another thread wants done on the loop's. It must be real-time-safe, and is called at each pause
  /// until it returns true.
  using Errand = std::function<bool(const Pause&)>;
  /// Errands of one kind take turns, and those that wait for a frame hold up no change.
  enum class ErrandKind : std::uint8_t { change, frame, picture };
  using Deadline = std::chrono::steady_clock::time_point;

  /// The back end must be attached to the camera's pool.
  Loop(const Parts& parts, const Stage& stage);

  /// Waits until the errand is done. False if the deadline has passed or the loop has ended instead.
  /// Thread-safe.
  [[nodiscard]] bool run_errand(ErrandKind kind, const Errand& errand, Deadline deadline = Deadline::max());

  /// The errand of taking another stage. The loop attaches a back end that is new.
  [[nodiscard]] bool change(const Stage& stage);

  /// Sends the heartbeat that is due while the loop waits for a back end that hangs. One other thread should
  /// call it often.
  void keep_alive();

  /// Runs on the calling thread until it is told to stop, the time is over or the camera ends. However it
  /// ends, consumers get the last-datagram flag.
  void run(const std::stop_token& stop, std::optional<std::int64_t> duration_ns);

  [[nodiscard]] const LoopStatistics& statistics() const { return statistics_; }

  /// Why a back end first failed, or nothing. One that did must never be destroyed. Thread-safe.
  [[nodiscard]] std::optional<std::string> fault() const {
    return failed_ == nullptr ? std::nullopt : std::optional(fault_);
  }
  [[nodiscard]] bool ended() const { return ended_; }

 private:
  void serve(const std::stop_token& stop, std::int64_t end_ns);
  /// As Camera::newest(), but is awake and has rehearsed when a slow camera's frame is due.
  std::optional<Frame> await_frame(std::int64_t deadline_ns);
  /// Counts the frames between the last one and this.
  void account_for_gap(const Frame& frame);
  /// Whether the loop was held up for so long that a newer frame is waiting.
  bool is_stale(std::int64_t age_ns);
  /// Calls the back end. False if it fails, or has.
  template <class Call>
  bool survives(const Call& call);
  /// As Backend::finish(), when `sent` positions have gone already.
  std::size_t finish(std::size_t least, std::size_t sent);
  /// False if nothing was sent.
  bool track_and_send(const Frame& frame);
  [[nodiscard]] Report report_of(const Frame& frame) const;
  void record(const Frame& frame, bool late);
  void tell_readers(const Frame& frame);
  void take(const Stage& next);

  struct Errands {
    /// Among the threads that have one.
    std::mutex turn;
    Handover<const Errand> handover;
  };

  // Any thread may use these.
  Parts parts_;
  std::array<Errands, 3> errands_;
  std::atomic<bool> ended_ = false;
  /// The loop writes `fault_` once, before this.
  std::atomic<const Backend*> failed_ = nullptr;
  std::string fault_;
  /// The loop lends its publisher to keep_alive() during each call of the back end, and says from when it is
  /// needed.
  Handover<Publisher> idle_publisher_;
  std::atomic<std::int64_t> overdue_ns_ = std::numeric_limits<std::int64_t>::max();
  LoopStatistics statistics_;

  // The rest are the loop's own.
  Stage stage_;
  std::vector<Position> room_;
  std::span<Position> positions_;
  Rehearsal rehearsal_;
  std::optional<Frame> previous_;
  /// Between the last two frames, and the last one's age when its first positions were there.
  std::optional<std::int64_t> interval_ns_;
  std::int64_t age_ns_ = 0;
  /// When the consumers last got a datagram.
  std::int64_t sent_ns_ = 0;
};

}  // namespace beadloop
