#include "feed.hpp"

#include "console.hpp"
#include "drivers/v4l2.hpp"

namespace beadloop {

Feed::Feed(const Config& config, const Footage* footage)
    : realtime_(config.realtime), spin_ns_(realtime_.spin_ns()), clock_(spin_ns_) {
  // Nobody knows when a real camera's frame will come, so a short spin would be wasted.
  const CameraHost host{.clock = &clock_,
                        .spin_ns = spin_ns_ == MonotonicClock::kLavishSpinNs ? spin_ns_ : 0,
                        .note = [](const std::string& text) { say("{}", text); },
                        .on_receiver_start = [this] { std::ignore = realtime_.raise_priority(); }};
  switch (config.driver) {
    case Driver::simulator:
      camera_ = std::make_unique<SimulatedCamera>(*footage, config.fps, clock_);
      break;
    case Driver::genicam:
      camera_ = open_genicam(config.camera, host);
      break;
    case Driver::v4l2:
      camera_ = open_v4l2(config.camera, host);
      break;
    case Driver::ring:
      camera_ = open_ring(config.camera, host);
      break;
    case Driver::replay:
      camera_ = open_replay(config.replay.open(), config.fps, config.repeat, host);
      break;
  }
}

}  // namespace beadloop
