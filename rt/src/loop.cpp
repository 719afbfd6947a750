#include "rt/loop.hpp"

#include <algorithm>
#include <limits>

namespace beadloop {
namespace {

constexpr std::int64_t kHeartbeatNs = kNsPerSecond / 10;
constexpr std::size_t kDatagramBeads =
    (BEADLOOP_MAX_DATAGRAM_BYTES - BEADLOOP_HEADER_BYTES) / BEADLOOP_RECORD_BYTES;
// While a GPU works on, half of what remains is sent at a time, down to this many positions. Each send may
// have to wake a consumer, so more of them would hold up the last.
constexpr std::size_t kLastBatchBeads = 2 * kDatagramBeads;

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

std::int64_t Loop::track_and_send(const Frame& frame) {
  const std::int64_t woken_ns = parts_.clock->now_ns();
  parts_.backend->start(frame.image, positions_);
  parts_.publisher->begin_frame(frame, statistics_.dropped.get());
  std::int64_t now_ns = woken_ns;
  std::int64_t sending_ns = 0;
  for (std::size_t ready = 0; ready < positions_.size();) {
    const std::size_t remaining = positions_.size() - ready;
    const std::size_t half_way = ((ready + remaining / 2) / kDatagramBeads + 1) * kDatagramBeads;
    ready = parts_.backend->finish(remaining <= kLastBatchBeads ? positions_.size() : half_way);
    const std::int64_t ready_ns = parts_.clock->now_ns();
    statistics_.unsent_datagrams.add(parts_.publisher->send_ready(std::span(positions_).first(ready)));
    now_ns = parts_.clock->now_ns();
    sending_ns += now_ns - ready_ns;
  }
  statistics_.latency.add(now_ns - frame.complete_ns);
  statistics_.waking.add(woken_ns - frame.complete_ns);
  statistics_.tracking.add(now_ns - woken_ns - sending_ns);
  statistics_.sending.add(sending_ns);
  return now_ns;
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

    now_ns = track_and_send(*frame);
    statistics_.tracked.add(1);
    if (parts_.tap != nullptr) parts_.tap->offer(frame->number, positions_);
  }
}

}  // namespace beadloop
