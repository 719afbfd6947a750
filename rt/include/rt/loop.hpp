#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "core/backend.hpp"
#include "core/camera.hpp"
#include "core/clock.hpp"
#include "rt/histogram.hpp"
#include "rt/patches.hpp"
#include "rt/publisher.hpp"
#include "rt/rehearsal.hpp"
#include "rt/snapshot.hpp"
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
    Snapshot* snapshot = nullptr;
    Snapshot* preview = nullptr;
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

  /// The back end must be attached to the camera's pool.
  Loop(const Parts& parts, const Stage& stage);

  /// From one other thread at a time: waits until the loop has taken the stage. It attaches a back end that
  /// is new. False if the loop has ended instead.
  [[nodiscard]] bool change(const Stage& stage);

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
  void take_change();

  Parts parts_;
  Stage stage_;
  std::atomic<const Stage*> next_ = nullptr;
  std::atomic<bool> ended_ = false;
  std::string fault_;
  std::atomic<const Backend*> failed_ = nullptr;
  std::vector<Position> room_;
  std::span<Position> positions_;
  LoopStatistics statistics_;
  Rehearsal rehearsal_;
  std::optional<Frame> previous_;
  /// Between the last two frames, and the last one's age when its first positions were there.
  std::optional<std::int64_t> interval_ns_;
  std::int64_t age_ns_ = 0;
  /// When the consumers last got a datagram.
  std::int64_t sent_ns_ = 0;
};

}  // namespace beadloop
