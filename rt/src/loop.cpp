#include "rt/loop.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace beadloop {
namespace {

constexpr std::int64_t kHeartbeatNs = kNsPerSecond / 10;
constexpr std::size_t kDatagramBeads =
    (BEADLOOP_MAX_DATAGRAM_BYTES - BEADLOOP_HEADER_BYTES) / BEADLOOP_RECORD_BYTES;
// While a GPU works on, half of what remains is sent at a time, down to this many positions. Each send may
// have to wake a consumer, so more of them would hold up the last.
constexpr std::size_t kLastBatchBeads = 2 * kDatagramBeads;
// A shorter delay is the scheduler's, and costs a recording less than a missing frame would.
constexpr std::int64_t kStallNs = 20'000'000;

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

void Loop::account_for_gap(const Frame& frame) {
  if (previous_) {
    const std::uint64_t step = frame.number - previous_->number;
    const std::uint64_t broken = frame.broken - previous_->broken;
    statistics_.broken.add(broken);
    statistics_.dropped.add(step - 1 - broken);
    interval_ns_ = static_cast<std::int64_t>((frame.complete_ns - previous_->complete_ns) / step);
  }
  previous_ = frame;
}

// Comparing with the last age keeps a loop that is always slow from dropping everything.
bool Loop::is_stale(std::int64_t age_ns) {
  const std::int64_t usual_ns = std::exchange(age_ns_, age_ns);
  return interval_ns_ && age_ns > std::max({kStallNs, 2 * *interval_ns_, 4 * usual_ns});
}

void Loop::track_and_send(const Frame& frame) {
  const std::int64_t woken_ns = parts_.clock->now_ns();
  parts_.backend->start(frame.image, positions_);
  std::int64_t sending_ns = 0;
  for (std::size_t sent = 0; sent < positions_.size();) {
    const std::size_t remaining = positions_.size() - sent;
    const std::size_t half_way = ((sent + remaining / 2) / kDatagramBeads + 1) * kDatagramBeads;
    std::size_t ready = parts_.backend->finish(remaining <= kLastBatchBeads ? positions_.size() : half_way);
    const std::int64_t ready_ns = parts_.clock->now_ns();
    const bool torn = !parts_.camera->intact();
    if (torn || (sent == 0 && is_stale(ready_ns - frame.complete_ns))) {
      if (ready < positions_.size()) ready = parts_.backend->finish(positions_.size());
      if (sent == 0) return (torn ? statistics_.broken : statistics_.dropped).add(1);
      std::ranges::fill(std::span(positions_).subspan(sent), Position());
    }
    if (sent == 0) parts_.publisher->begin_frame(frame, statistics_.untracked());
    statistics_.unsent_datagrams.add(parts_.publisher->send_ready(std::span(positions_).first(ready)));
    sent = ready;
    sent_ns_ = parts_.clock->now_ns();
    sending_ns += sent_ns_ - ready_ns;
  }
  statistics_.latency.add(sent_ns_ - frame.complete_ns);
  statistics_.waking.add(woken_ns - frame.complete_ns);
  statistics_.tracking.add(sent_ns_ - woken_ns - sending_ns);
  statistics_.sending.add(sending_ns);
  statistics_.tracked.add(1);
  if (parts_.tap != nullptr) parts_.tap->offer(frame.number, positions_);
}

void Loop::serve(const std::stop_token& stop, std::int64_t end_ns) {
  Camera& camera = *parts_.camera;
  const FramePool* pool = &camera.pool();
  sent_ns_ = parts_.clock->now_ns();
  for (std::int64_t now_ns = sent_ns_; now_ns < end_ns && !stop.stop_requested() && !camera.ended();) {
    const std::optional<Frame> frame = camera.newest(std::min(sent_ns_ + kHeartbeatNs, end_ns));
    if (std::exchange(pool, &camera.pool()) != &camera.pool()) parts_.backend->attach(*pool);
    if (frame) {
      account_for_gap(*frame);
      track_and_send(*frame);
    }
    now_ns = parts_.clock->now_ns();
    if (now_ns - sent_ns_ < kHeartbeatNs || now_ns >= end_ns) continue;
    // A heartbeat would say that the camera is silent, so the frame that follows a stall needs none.
    if (!frame || now_ns - sent_ns_ > 2 * kHeartbeatNs) {
      statistics_.unsent_datagrams.add(parts_.publisher->send_heartbeat(false));
      sent_ns_ = now_ns;
    }
  }
}

}  // namespace beadloop
