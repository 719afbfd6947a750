#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "core/backend.hpp"
#include "core/camera.hpp"
#include "core/clock.hpp"
#include "rt/histogram.hpp"
#include "rt/publisher.hpp"
#include "rt/tap.hpp"

namespace beadloop {

/// Any thread may read these while the loop runs.
struct LoopStatistics {
  Counter tracked;
  /// Frames that a newer one overtook. The camera has captured tracked + dropped.
  Counter dropped;
  Counter unsent_datagrams;
  /// From a frame being complete until its last datagram has been handed to the kernel.
  Histogram latency;
  /// Its parts: until the loop has the frame, waiting for positions, and sending them.
  Histogram waking;
  Histogram tracking;
  Histogram sending;
};

/// Camera, back end, datagrams: one frame at a time, with no allocation, lock or file once it runs.
class Loop {
 public:
  /// All of these must outlive the loop.
  struct Parts {
    Camera* camera;
    Backend* backend;
    Publisher* publisher;
    Clock* clock;
    Tap* tap = nullptr;
  };

  Loop(const Parts& parts, std::size_t beads) : parts_(parts), positions_(beads) {}

  /// Runs on the calling thread until it is told to stop or the time is over. However it ends, consumers
  /// get the last-datagram flag.
  void run(const std::stop_token& stop, std::optional<std::int64_t> duration_ns);

  [[nodiscard]] const LoopStatistics& statistics() const { return statistics_; }

 private:
  void serve(const std::stop_token& stop, std::int64_t end_ns);
  /// Returns the time when it is done.
  std::int64_t track_and_send(const Frame& frame);

  Parts parts_;
  std::vector<Position> positions_;
  LoopStatistics statistics_;
};

}  // namespace beadloop
