#include "engine/live/session.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

#include "engine/live/consumers_json.hpp"
#include "engine/warnings.hpp"

namespace beadloop {
namespace {

constexpr auto kWatchInterval = std::chrono::milliseconds(20);
// Twice what the fastest back end makes in that time.
constexpr std::size_t kMonitorTapBytes = std::size_t{16} << 20;
// How long to wait for a frame: to try a back end on, which can do without, and to show.
constexpr auto kSamplePatience = std::chrono::milliseconds(300);
constexpr auto kPicturePatience = std::chrono::seconds(2);

bool records_pixels(const RunState& state) {
  return state.recorder && state.recorder->wants_pixels();
}

bool tracks_the_same(const RunSetup& a, const RunSetup& b) {
  return a.calibration->roi_px == b.calibration->roi_px &&
         std::ranges::equal(a.beads, b.beads, [](const TrackedBead& one, const TrackedBead& other) {
           return one.id == other.id && one.has_model_of(other);
         });
}

}  // namespace

Session::Stage::Stage(RunState given, std::shared_ptr<Backend> tracker, Clock& clock)
    : state([&] {
        given.backend = tracker->description();
        return std::make_shared<const RunState>(std::move(given));
      }()),
      backend(std::move(tracker)),
      publisher(state->setup, clock),
      parts{backend.get(), &publisher} {
  parts.last_resort = !state->fault.empty();
  for (const std::shared_ptr<Outlet>& outlet : state->outlets) publisher.add_consumer(outlet);
  if (state->recorder) parts.recorder = &state->recorder->tap();
  if (records_pixels(*state)) parts.patches = &patches.emplace(state->setup);
}

Session::Session(const RunSettings& run, Feed& feed, RunState first, const FrontEnd& user,
                 const DriftFollower::Memory& references)
    : run_(&run),
      feed_(&feed),
      user_(&user),
      camera_(feed.camera().description()),
      tap_(kMonitorTapBytes),
      stage_(first_stage(std::move(first), references)),
      loop_({&feed.camera(), &feed.clock(), &tap_}, stage_.copy()->parts) {}

BackendOptions Session::options_for(const RunState& state) const {
  BackendOptions options =
      state.fault.empty() ? run_->backend : BackendOptions{BackendKind::cpu, run_->backend.threads};
  const Realtime& realtime = feed_->realtime();
  options.threads =
      options.threads == 0 ? realtime.threads() : std::min<int>(options.threads, std::ssize(realtime.cpus()));
  options.worker_priority = run_->realtime.priority;
  options.live = true;
  options.on_worker_start = [&realtime](int thread) { realtime.pin(thread); };
  return options;
}

// Ending a back end waits for its device, which after a fault may be for ever.
std::shared_ptr<Backend> Session::owned(std::unique_ptr<Backend> backend, const RunState& state) const {
  return {backend.release(), [this, fell_back = !state.fault.empty()](Backend* own) {
            if (fell_back || !faulted_) delete own;
          }};
}

std::shared_ptr<Session::Stage> Session::first_stage(RunState state,
                                                     const DriftFollower::Memory& references) {
  BackendOptions options = options_for(state);
  options.sample = feed_->camera().sample();
  state.setup.generation = 1;
  std::shared_ptr<Backend> backend = owned(make_tracker(state.setup, feed_->camera().pool(), options), state);
  auto stage = std::make_shared<Stage>(std::move(state), std::move(backend), feed_->clock());
  stage->publisher.references().continue_from(references);
  announce(stage->state);
  return stage;
}

std::shared_ptr<Session::Stage> Session::next_stage(const Stage& now, RunState state,
                                                    std::optional<FramePool>& sample) {
  const RunState& before = *now.state;
  // Only the loop may touch the camera's pool, so a new back end is tried on a copy of a frame.
  const PoolFn pool = [&]() -> const FramePool& {
    if (sample) return *sample;
    const MutableImageView into = sample.emplace(before.setup.format, 1)[0];
    std::ignore = loop_.run_errand(
        Loop::ErrandKind::frame, [&](const Loop::Pause& pause) { return copy_frame(pause, 0, into); },
        std::chrono::steady_clock::now() + kSamplePatience);
    return *sample;
  };
  if (const std::optional<std::string> fault = loop_.fault(); fault && state.fault.empty())
    state.fault = fmt::format("the CPU has taken over from {}, because {}", state.backend, *fault);
  // Tracking a recording's pixels again starts with no history, so the live tracker does too.
  const bool afresh =
      state.fault != before.fault || (records_pixels(state) && state.recorder != before.recorder);
  RunSetup& setup = state.setup;
  ++setup.generation;
  std::shared_ptr<Backend> backend = now.backend;
  if (afresh) {
    setup.fresh_tracker = ++setup.tracker;
    backend = owned(make_tracker(setup, pool(), options_for(state)), state);
  } else if (!tracks_the_same(setup, before.setup)) {
    ++setup.tracker;
    backend = owned(make_next_tracker(*now.backend, setup, pool, options_for(state)), state);
  }
  return std::make_shared<Stage>(std::move(state), std::move(backend), feed_->clock());
}

void Session::announce(const std::shared_ptr<const RunState>& state) {
  monitor_.announce(std::make_shared<const RunSetup>(state->setup));
  if (!state->recorder) return;
  const std::chrono::nanoseconds unix_time = std::chrono::system_clock::now().time_since_epoch();
  state->recorder->announce(state->setup, text_of({{"version", BEADLOOP_VERSION},
                                                   {"configuration", run_->text},
                                                   {"camera", camera_},
                                                   {"camera_changes", state->knobs},
                                                   {"backend", state->backend},
                                                   {"consumers", consumers_json(state->outlets)},
                                                   {"monotonic_ns", feed_->clock().now_ns()},
                                                   {"unix_ns", unix_time.count()}}));
}

std::shared_ptr<const RunState> Session::state() const {
  return stage_.with([](const std::shared_ptr<Stage>& stage) { return stage->state; });
}

std::optional<Session::Present> Session::present_when(Loop::ErrandKind kind, const Loop::Errand& is_ready,
                                                      Loop::Deadline deadline) {
  for (;; std::this_thread::yield()) {
    Present present{*state()};
    RunSetup& setup = present.state.setup;
    present.references.origins.resize(std::ranges::count_if(setup.beads, &TrackedBead::reference));
    std::vector<Point> places(setup.beads.size());
    std::optional<Point> shift;
    const auto read = [&](const Loop::Stage& stage) {
      if (stage.publisher->setup().generation != setup.generation) return;
      shift = stage.backend->locate(places);
      stage.publisher->references().write_to(present.references);
    };
    if (!loop_.run_errand(
            kind, [&](const Loop::Pause& pause) { return is_ready(pause) && (read(*pause.stage), true); },
            deadline)) {
      if (kind != Loop::ErrandKind::change) return std::nullopt;
      // The loop has ended, and left its stage to whoever wants it.
      const std::scoped_lock lock(commit_);
      read(stage_.copy()->parts);
    }
    // Otherwise a change has come between.
    if (!shift) continue;
    for (std::size_t i = 0; i < places.size(); ++i) setup.beads[i].start = places[i];
    for (Point& place : present.state.removed) place = place + (*shift - present.state.field_shift);
    present.state.field_shift = *shift;
    return present;
  }
}

Session::Present Session::present() {
  return present_when(
             Loop::ErrandKind::change, [](const Loop::Pause&) { return true; }, Loop::Deadline::max())
      .value_or(Present());
}

void Session::change(const std::function<void(RunState&)>& edit) {
  const std::scoped_lock lock(turn_);
  apply(edit);
}

void Session::apply(const std::function<void(RunState&)>& edit) {
  for (;;) {
    RunState state = present().state;
    // It ends with this function, when no lock is held.
    const std::shared_ptr<Stage> now = stage_.copy();
    if (now->state->setup.generation != state.setup.generation) continue;
    edit(state);
    std::optional<FramePool> sample;
    const std::shared_ptr<Stage> next = next_stage(*now, std::move(state), sample);
    const std::scoped_lock lock(commit_);
    if (stage_.copy() != now) continue;
    if (ended()) throw std::runtime_error("the run has ended");
    announce(next->state);
    const bool taken = loop_.change(next->parts);
    if (loop_.fault()) faulted_ = true;
    if (!taken) throw std::runtime_error("the run has ended");
    return stage_.with([&](std::shared_ptr<Stage>& stage) { stage = next; });
  }
}

Session::Present Session::take_frame(std::int64_t after_ns, const MutableImageView& into) {
  std::optional<Present> present = present_when(
      Loop::ErrandKind::frame, [&](const Loop::Pause& pause) { return copy_frame(pause, after_ns, into); },
      std::chrono::steady_clock::now() + kCameraPatience);
  if (!present) throw std::runtime_error("the camera gives no frames");
  return std::move(*present);
}

// The exposure of the first frame to come may have begun earlier.
Session::Present Session::take_fresh_frame(const MutableImageView& into) {
  take_frame(feed_->clock().now_ns(), into);
  return take_frame(0, into);
}

Image Session::glance(const Window& window) {
  std::optional<Image> image =
      beadloop::glance(loop_, feed_->format(), window, std::chrono::steady_clock::now() + kPicturePatience);
  if (!image) throw std::runtime_error("the camera gives no frames");
  return std::move(*image);
}

void Session::watch_for_a_fault(std::future<void>& recovery) {
  const std::optional<std::string> fault = loop_.fault();
  if (!fault) return;
  faulted_ = true;
  if (!std::exchange(recovering_, true)) {
    user_->warn(*fault + "; all beads are lost until the CPU has taken over");
    recovery = std::async(std::launch::async, [this] { apply([](RunState&) {}); });
  }
  if (!recovery.valid() || recovery.wait_for(std::chrono::seconds(0)) != std::future_status::ready || ended())
    return;
  recovery.get();
  user_->tell("tracking goes on with " + state()->backend);
}

void Session::run(std::optional<double> seconds, const SeeFn& see, const std::function<void()>& idle) {
  std::packaged_task<void(std::stop_token)> task([&](const std::stop_token& stop) {
    const std::string refused = feed_->realtime().enter(run_->spinning_fps());
    if (!refused.empty()) user_->tell("note: " + refused);
    loop_.run(stop,
              seconds ? std::optional<std::int64_t>(std::llround(*seconds * kNsPerSecond)) : std::nullopt);
  });
  std::future<void> finished = task.get_future();
  std::future<void> recovery;
  RunWarnings warnings(user_->warn);
  std::jthread thread(std::move(task));
  for (bool is_over = false; !is_over;) {
    is_over = finished.wait_for(kWatchInterval) == std::future_status::ready;
    if (user_->interrupted()) thread.request_stop();
    loop_.keep_alive();
    watch_for_a_fault(recovery);
    tap_.drain([&](const Message& frame) {
      const RunSetup& setup = monitor_.add(frame);
      warnings.add(setup, frame.positions, frame.report.drift);
      see(frame, setup);
      return true;
    });
    idle();
  }
  warnings.finish();
  finished.get();
}

}  // namespace beadloop
