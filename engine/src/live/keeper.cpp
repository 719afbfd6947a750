#include "engine/live/keeper.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop {
namespace {

// A state is saved again at this age at the latest, for the references' slow changes. More often would wear a
// card.
constexpr std::chrono::seconds kMaxAge{60};
// A bead that is this share of its region from its saved place is still found there at once.
constexpr double kNearShare = 1.0 / 8;

bool are_alike(const SavedRun& a, const SavedRun& b) {
  const auto is_near = [near_px = kNearShare * a.setup.sensor_roi_px()](const TrackedBead& one,
                                                                        const TrackedBead& other) {
    return std::hypot(one.start.x_px - other.start.x_px, one.start.y_px - other.start.y_px) < near_px;
  };
  const auto counts = [](const DriftFollower::Origin& origin) {
    return std::tuple(origin.seen, origin.standing);
  };
  return a.setup.generation == b.setup.generation &&
         std::ranges::equal(a.setup.beads, b.setup.beads, is_near) &&
         std::ranges::equal(a.references.origins, b.references.origins, {}, counts, counts);
}

}  // namespace

Keeper::Keeper(const RunSettings& run, const ImageFormat& format, const FrontEnd& user)
    : run_(&run), user_(&user) {
  if (run.data.folder.empty()) {
    if (run.data.resume) user.warn("there is no folder in [data], so nothing is kept for resuming");
    return;
  }
  provenance_ = Provenance::of(run, format);
  store_ = std::make_unique<StateStore>(run.data.folder, user);
  if (store_->has_the_folder()) return;
  if (run.data.resume)
    throw InputError("{}: another run keeps its state there; give this one its own folder", run.data.folder);
  user.warn(
      fmt::format("another run keeps its state in {}, so that of this one is not saved", run.data.folder));
}

Keeper::Start Keeper::start(Feed& feed) {
  if (std::optional<SavedRun> saved = store_ && run_->data.resume ? store_->load() : std::nullopt) {
    const std::string obstacle = saved->obstacle(provenance_);
    if (obstacle.empty()) {
      store_->carry_on();
      return resumed(std::move(*saved), feed);
    }
    user_->warn(fmt::format(
        "{} has changed, so the run starts afresh; its earlier state goes to .state-earlier", obstacle));
  }
  Start start{RunState::of(first_setup(*run_, feed, *user_), run_->consumers)};
  if (run_->data.record) start.recording = {kRecordingName, run_->data.pixels};
  return start;
}

Keeper::Start Keeper::resumed(SavedRun saved, Feed& feed) const {
  saved.yield_to(*run_, provenance_);
  RunState state{.setup = std::move(saved.setup),
                 .removed = std::move(saved.removed),
                 .next_bead = saved.next_bead,
                 .next_consumer = saved.next_consumer};
  // The run is worth more than a consumer whose host has gone, or a setting that the camera now refuses.
  const auto or_go_on = [&](const std::string& without, const auto& restore) {
    try {
      restore();
    } catch (const InputError& error) {
      user_->warn(fmt::format("the run resumes without {}: {}", without, error.what()));
    }
  };
  for (const auto& consumer : saved.consumers) {
    or_go_on(fmt::format("consumer {}", consumer.first),
             [&] { state.outlets.emplace_back(open_outlet(consumer.second))->id = consumer.first; });
  }
  for (const auto& knob : saved.knobs) {
    or_go_on("its " + knob.first, [&] {
      feed.turn(knob.first, knob.second);
      state.knobs.insert(knob);
    });
  }
  RunSetup& setup = state.setup;
  setup.tracker = setup.fresh_tracker = 0;
  setup.format = feed.format();
  setup.method = run_->backend.method;
  setup.exposure_s = feed.exposure_s();
  user_->tell(fmt::format(
      "resuming with {} beads, of which {} are calibrated and {} are references", setup.beads.size(),
      std::ranges::count_if(setup.beads, [](const TrackedBead& bead) { return bead.model >= 0; }),
      std::ranges::count_if(setup.beads, &TrackedBead::reference)));
  return {std::move(state), std::move(saved.references), std::move(saved.recording)};
}

void Keeper::keep(const Session::Present& present, bool even_if_alike) {
  const Kept now{SavedRun::of(present, provenance_), std::chrono::steady_clock::now()};
  last_.with([&](std::optional<Kept>& last) {
    if (!even_if_alike && last && now.time - last->time < kMaxAge && are_alike(last->saved, now.saved) &&
        store_->trouble().empty())
      return;
    store_->keep(now.saved);
    last = now;
  });
}

void Keeper::save(Session& session) {
  if (!store_) return;
  keep(session.present(), true);
  store_->flush();
}

void Keeper::refresh(Session& session) {
  if (store_) keep(session.present(), false);
}

std::string Keeper::trouble() const {
  return store_ ? store_->trouble() : "";
}

}  // namespace beadloop
