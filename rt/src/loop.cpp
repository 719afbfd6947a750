#include "rt/loop.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <thread>
#include <utility>

#include "core/regions.hpp"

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
// How long before a frame is due the loop rehearses. The first time is early enough for a core to wake and
// for a camera's jitter, and the second is quick because of it.
constexpr std::array<std::int64_t, 2> kRehearsalLeadsNs{2'000'000, 150'000};
// Frames that come more often keep the caches warm themselves.
constexpr std::int64_t kSlowIntervalNs = 3'000'000;

}  // namespace

Loop::Loop(const Parts& parts, const Stage& stage)
    : parts_(parts),
      stage_(stage),
      room_(kMaxBeads),
      positions_(room_.data(), stage.publisher->setup().beads.size()) {}

bool Loop::run_errand(ErrandKind kind, const Errand& errand, Deadline deadline) {
  // The loop wakes nobody, since that would take it a system call. No program waits for a picture.
  const auto poll = std::chrono::microseconds(kind == ErrandKind::picture ? 2000 : 200);
  auto& [turn, handover] = errands_[static_cast<std::size_t>(kind)];
  const std::scoped_lock lock(turn);
  handover.lend(errand);
  while (!handover.is_back() && !ended_ && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(poll);
  return handover.take_back();
}

bool Loop::change(const Stage& stage) {
  return run_errand(ErrandKind::change, [&](const Pause&) { return take(stage), true; });
}

void Loop::keep_alive() {
  const std::int64_t now_ns = parts_.clock->now_ns();
  if (now_ns < overdue_ns_) return;
  idle_publisher_.borrow([&](Publisher& publisher) {
    if (now_ns < overdue_ns_) return false;
    statistics_.unsent_datagrams.add(publisher.send_heartbeat(false));
    overdue_ns_ = std::max(overdue_ns_ + kHeartbeatNs, now_ns + kHeartbeatNs / 2);
    return false;
  });
}

template <class Call>
bool Loop::survives(const Call& call) {
  if (stage_.backend == failed_.load(std::memory_order_relaxed)) return false;
  idle_publisher_.lend(*stage_.publisher);
  const std::unique_ptr<Loop, void (*)(Loop*)> lending(this,
                                                       [](Loop* loop) { loop->idle_publisher_.take_back(); });
  try {
    call(*stage_.backend);
    return true;
  } catch (const std::exception& error) {
    if (stage_.last_resort) throw;
    if (failed_ == nullptr) fault_ = error.what();
    failed_ = stage_.backend;
    return false;
  }
}

std::size_t Loop::finish(std::size_t least, std::size_t sent) {
  std::size_t ready = positions_.size();
  if (!survives([&](Backend& backend) { ready = backend.finish(least); }))
    std::ranges::fill(positions_.subspan(sent), Position());
  return ready;
}

void Loop::take(const Stage& next) {
  next.publisher->continue_from(*stage_.publisher);
  if (const Backend* earlier = std::exchange(stage_, next).backend; earlier != next.backend) {
    next.backend->continue_from(*earlier);
    survives([&](Backend& backend) { backend.attach(parts_.camera->pool()); });
  }
  positions_ = {room_.data(), stage_.publisher->setup().beads.size()};
}

void Loop::run(const std::stop_token& stop, std::optional<std::int64_t> duration_ns) {
  const std::unique_ptr<Loop, void (*)(Loop*)> ending(this, [](Loop* loop) { loop->ended_ = true; });
  // Whatever a back end does on its first call from this thread, it does now.
  stage_.backend->track(parts_.camera->pool()[0], positions_);
  stage_.backend->reset();
  parts_.camera->start();
  try {
    serve(stop,
          duration_ns ? parts_.clock->now_ns() + *duration_ns : std::numeric_limits<std::int64_t>::max());
  } catch (...) {
    stage_.publisher->send_heartbeat(true);
    throw;
  }
  statistics_.unsent_datagrams.add(stage_.publisher->send_heartbeat(true));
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
  return interval_ns_ && age_ns > std::max({kStallNs, 2 * *interval_ns_, 4 * usual_ns}) &&
         !parts_.camera->waits();
}

bool Loop::track_and_send(const Frame& frame) {
  const std::int64_t woken_ns = parts_.clock->now_ns();
  overdue_ns_.store(std::max(sent_ns_ + kHeartbeatNs, woken_ns + kStallNs), std::memory_order_relaxed);
  Publisher& publisher = *stage_.publisher;
  survives([&](Backend& backend) { backend.start(frame.image, positions_); });
  std::int64_t sending_ns = 0;
  std::size_t sent = 0;
  do {
    const std::size_t remaining = positions_.size() - sent;
    const std::size_t half_way = ((sent + remaining / 2) / kDatagramBeads + 1) * kDatagramBeads;
    const std::size_t least = remaining <= kLastBatchBeads ? positions_.size() : half_way;
    std::size_t ready = finish(std::max(least, publisher.references().needs()), sent);
    const std::int64_t ready_ns = parts_.clock->now_ns();
    const bool torn = !parts_.camera->intact();
    if (torn || (sent == 0 && is_stale(ready_ns - frame.complete_ns))) {
      if (ready < positions_.size()) ready = finish(positions_.size(), sent);
      if (sent == 0) {
        (torn ? statistics_.broken : statistics_.dropped).add(1);
        if (!torn) record(frame, true);
        return false;
      }
      std::ranges::fill(positions_.subspan(sent), Position());
    }
    if (sent == 0) publisher.begin_frame(frame, statistics_.untracked(), positions_);
    statistics_.unsent_datagrams.add(publisher.send_ready(positions_.first(ready)));
    sent = ready;
    sent_ns_ = parts_.clock->now_ns();
    sending_ns += sent_ns_ - ready_ns;
  } while (sent < positions_.size());
  statistics_.latency.add(sent_ns_ - frame.complete_ns);
  statistics_.waking.add(woken_ns - frame.complete_ns);
  statistics_.tracking.add(sent_ns_ - woken_ns - sending_ns);
  statistics_.sending.add(sending_ns);
  statistics_.tracked.add(1);
  return true;
}

Report Loop::report_of(const Frame& frame) const {
  return {.frame = frame.number,
          .camera_time_ns = frame.camera_time_ns,
          .complete_ns = frame.complete_ns,
          .dropped = statistics_.dropped.get(),
          .broken = statistics_.broken.get(),
          .generation = stage_.publisher->setup().generation,
          .beads = static_cast<std::uint32_t>(positions_.size()),
          .drift = stage_.publisher->references().drift()};
}

void Loop::record(const Frame& frame, bool late) {
  PatchCutter* patches = stage_.patches;
  if (stage_.recorder == nullptr || (late && patches == nullptr)) return;
  std::byte* room = stage_.recorder->begin(report_of(frame), positions_,
                                           patches == nullptr ? 0 : patches->most_bytes(), late);
  if (room == nullptr) return;
  const std::size_t bytes = patches == nullptr ? 0 : patches->cut(frame.image, stage_.backend->looks(), room);
  stage_.recorder->commit(parts_.camera->intact() ? bytes : 0);
}

void Loop::tell_readers(const Frame& frame) {
  stage_.publisher->references().mark(positions_);
  record(frame, false);
  if (parts_.monitor != nullptr && parts_.monitor->begin(report_of(frame), positions_, 0) != nullptr)
    parts_.monitor->commit(0);
}

std::optional<Frame> Loop::await_frame(std::int64_t deadline_ns) {
  Camera& camera = *parts_.camera;
  if (!previous_ || !interval_ns_ || *interval_ns_ < kSlowIntervalNs) return camera.newest(deadline_ns);
  for (const std::int64_t lead_ns : kRehearsalLeadsNs) {
    const std::int64_t time_ns = previous_->complete_ns + *interval_ns_ - lead_ns;
    if (time_ns <= parts_.clock->now_ns() || time_ns >= deadline_ns) continue;
    if (std::optional<Frame> frame = camera.newest(time_ns)) return frame;
    rehearsal_.run();
  }
  return camera.newest(deadline_ns);
}

void Loop::serve(const std::stop_token& stop, std::int64_t end_ns) {
  const Camera& camera = *parts_.camera;
  const FramePool* pool = &camera.pool();
  sent_ns_ = parts_.clock->now_ns();
  for (std::int64_t now_ns = sent_ns_; now_ns < end_ns && !stop.stop_requested() && !camera.ended();) {
    const std::optional<Frame> frame = await_frame(std::min(sent_ns_ + kHeartbeatNs, end_ns));
    if (std::exchange(pool, &camera.pool()) != &camera.pool())
      survives([&](Backend& backend) { backend.attach(*pool); });
    if (frame) account_for_gap(*frame);
    const bool sent = frame && track_and_send(*frame);
    if (sent) tell_readers(*frame);
    const Pause pause{sent ? &*frame : nullptr, interval_ns_.value_or(0), &camera, &stage_};
    for (Errands& errands : errands_)
      errands.handover.borrow([&](const Errand& errand) { return errand(pause); });
    now_ns = parts_.clock->now_ns();
    if (now_ns - sent_ns_ < kHeartbeatNs || now_ns >= end_ns) continue;
    // A heartbeat would say that the camera is silent, so the frame that follows a stall needs none.
    if (!frame || now_ns - sent_ns_ > 2 * kHeartbeatNs) {
      statistics_.unsent_datagrams.add(stage_.publisher->send_heartbeat(false));
      sent_ns_ = now_ns;
    }
  }
}

}  // namespace beadloop
