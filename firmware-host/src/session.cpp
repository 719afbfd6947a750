#include "session.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <thread>

#include "console.hpp"

namespace beadloop {
namespace {

constexpr auto kWatchInterval = std::chrono::milliseconds(20);

/// A fifth of a second of frames at any rate that so many beads allow, within a few tens of megabytes.
std::size_t tap_frames(std::size_t beads) {
  return std::clamp<std::size_t>(250'000 / beads, 50, 20'000);
}

BackendOptions for_loop(const Config& config, Feed& feed) {
  BackendOptions options = config.backend;
  if (options.threads == 0) options.threads = feed.realtime().threads();
  options.live = true;
  options.on_worker_start = [&feed](int thread) { feed.realtime().pin(thread); };
  options.sample = feed.camera().sample();
  return options;
}

}  // namespace

Session::Session(const Config& config, Feed& feed, const Calibration& calibration)
    : spinning_fps_(config.driver == Driver::simulator ? config.fps : 0),
      feed_(&feed),
      publisher_(calibration,
                 config.driver == Driver::simulator ? config.simulator.pixel_um : config.pixel_um,
                 feed.clock()),
      backend_(make_backend(calibration, feed.camera().pool(), for_loop(config, feed))),
      tap_(calibration.beads.size(), tap_frames(calibration.beads.size())),
      loop_({&feed.camera(), backend_.get(), &publisher_, &feed.clock(), &tap_}, calibration.beads.size()) {
  for (const ConsumerSettings& consumer : config.consumers) {
    publisher_.add_consumer(open_udp_sink(consumer.to), consumer.max_bytes);
  }
}

void Session::run(std::optional<double> seconds, const std::function<void()>& watch) {
  std::packaged_task<void(std::stop_token)> task([&](const std::stop_token& stop) {
    if (const std::string refused = feed_->realtime().enter(spinning_fps_); !refused.empty())
      say("note: {}", refused);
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
