#pragma once

#include "drivers/simulator.hpp"
#include "host/config.hpp"

namespace beadloop {

/// The camera that a configuration names, with the clock and the cores that it and the loop share.
class Feed {
 public:
  /// The simulator plays `footage`, which must outlive it. Throws InputError if the camera is not there.
  Feed(const Config& config, const Footage* footage);

  [[nodiscard]] Camera& camera() { return *camera_; }
  [[nodiscard]] Clock& clock() { return clock_; }
  [[nodiscard]] const Realtime& realtime() const { return realtime_; }

 private:
  Realtime realtime_;
  std::int64_t spin_ns_;
  MonotonicClock clock_;
  std::unique_ptr<Camera> camera_;
};

}  // namespace beadloop
