#include "rt/loop.hpp"

#include <algorithm>
#include <limits>

namespace beadloop {
namespace {

constexpr std::int64_t kHeartbeatNs = kNsPerSecond / 10;

}  // namespace

void Loop::run(const std::stop_token& stop, std::optional<std::int64_t> duration_ns) {
  // Whatever a back end does on its first call from this thread, it does now.
  parts_.backend->track(parts_.camera->pool()[0], positions_);
  parts_.backend->reset();
  parts_.camera->start();
  try {
    serve(stop,
          duration_ns ? parts_.clock->now_ns() + *duration_ns : std::numeric_limits<std::int64_t>::max());
  } catch (...) {
    parts_.publisher->send_heartbeat(true);
    throw;
  }
  statistics_.unsent_datagrams.add(parts_.publisher->send_heartbeat(true));
}

void Loop::serve(const std::stop_token& stop, std::int64_t end_ns) {
  std::optional<std::uint64_t> previous;
  for (std::int64_t now_ns = parts_.clock->now_ns(); now_ns < end_ns && !stop.stop_requested();) {
    const std::optional<Frame> frame = parts_.camera->newest(std::min(now_ns + kHeartbeatNs, end_ns));
    if (!frame) {
      now_ns = parts_.clock->now_ns();
      if (now_ns < end_ns) statistics_.unsent_datagrams.add(parts_.publisher->send_heartbeat(false));
      continue;
    }
    if (previous) statistics_.dropped.add(frame->number - *previous - 1);
    previous = frame->number;

    parts_.backend->track(frame->image, positions_);
    const int unsent = parts_.publisher->send_frame(*frame, positions_, statistics_.dropped.get());
    now_ns = parts_.clock->now_ns();

    statistics_.latency.add(now_ns - frame->complete_ns);
    statistics_.unsent_datagrams.add(unsent);
    statistics_.tracked.add(1);
    if (parts_.tap != nullptr) parts_.tap->offer(frame->number, positions_);
  }
}

}  // namespace beadloop
