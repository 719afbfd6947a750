#include "session.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <thread>

#include "console.hpp"

namespace beadloop {
namespace {

constexpr auto kWatchInterval = std::chrono::milliseconds(20);

/// A fifth of a second of frames, within a few tens of megabytes.
std::size_t tap_frames(double fps, std::size_t beads) {
  return std::clamp<std::size_t>(static_cast<std::size_t>(fps / 5), 8, 500'000 / beads);
}

BackendOptions for_loop(BackendOptions options, const Realtime& realtime) {
  if (options.threads == 0) options.threads = realtime.threads();
  options.live = true;
  options.on_worker_start = [&realtime](int thread) { realtime.pin(thread); };
  return options;
}

}  // namespace

Session::Session(const Config& config, const Footage& footage, const Calibration& calibration)
    : fps_(config.fps),
      realtime_(config.realtime),
      clock_(realtime_.spin_ns()),
      camera_(footage, config.fps, clock_),
      publisher_(calibration, config.simulator.pixel_um, clock_),
      backend_(make_backend(calibration, camera_.pool(), for_loop(config.backend, realtime_))),
      tap_(calibration.beads.size(), tap_frames(config.fps, calibration.beads.size())),
      loop_({&camera_, backend_.get(), &publisher_, &clock_, &tap_}, calibration.beads.size()) {
  for (const ConsumerSettings& consumer : config.consumers) {
    publisher_.add_consumer(open_udp_sink(consumer.to), consumer.max_bytes);
  }
}

void Session::run(std::optional<double> seconds, const std::function<void()>& watch) {
  std::packaged_task<void(std::stop_token)> task([&](const std::stop_token& stop) {
    if (const std::string refused = realtime_.enter(fps_); !refused.empty()) say("note: {}", refused);
    loop_.run(stop,
              seconds ? std::optional<std::int64_t>(std::llround(*seconds * kNsPerSecond)) : std::nullopt);
  });
  std::future<void> finished = task.get_future();
  std::jthread thread(std::move(task));
  while (finished.wait_for(kWatchInterval) != std::future_status::ready) {
    if (interrupted()) thread.request_stop();
    watch();
  }
  finished.get();
  watch();
}

}  // namespace beadloop
