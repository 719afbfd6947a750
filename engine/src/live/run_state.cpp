#include "engine/live/run_state.hpp"

#include <algorithm>

#include "core/nearby.hpp"
#include "engine/scene_calibration.hpp"

namespace beadloop {

std::shared_ptr<Outlet> open_outlet(const ConsumerSettings& settings) {
  return std::make_shared<Outlet>(Outlet{settings, open_udp_sink(settings.to)});
}

RunState RunState::of(RunSetup setup, std::span<const ConsumerSettings> consumers) {
  RunState state{.setup = std::move(setup)};
  state.next_bead = state.setup.beads.size();
  for (const ConsumerSettings& consumer : consumers) state.add_consumer(open_outlet(consumer));
  return state;
}

RunState::Ids RunState::add_beads(std::span<const Point> places) {
  if (places.empty()) return {};
  check_beads(places, setup.format);
  check_bead_count(std::ssize(setup.beads) + std::ssize(places));
  Nearby fresh(same_bead_px());
  Ids added;
  const auto refuse = [](const Point& place, std::uint32_t id) {
    throw InputError("({:g}, {:g}) is bead {} already", place.x_px, place.y_px, id);
  };
  for (std::uint32_t i = 0; i < places.size(); ++i) {
    if (const std::optional<std::uint32_t> twin = fresh.nearest(places[i])) refuse(places[i], added[*twin]);
    fresh.add(places[i], i);
    added.push_back(next_bead++);
  }
  for (const TrackedBead& bead : setup.beads) {
    if (const std::optional<std::uint32_t> twin = fresh.nearest(bead.start)) refuse(places[*twin], bead.id);
  }
  for (std::size_t i = 0; i < places.size(); ++i) setup.beads.push_back({added[i], places[i], places[i]});
  std::erase_if(removed, [&](const Point& place) { return fresh.nearest(place).has_value(); });
  return added;
}

std::vector<Point> RunState::untaken(std::span<const Point> places) const {
  Nearby taken(same_bead_px());
  for (const TrackedBead& bead : setup.beads) taken.add(bead.start, 0);
  for (const Point& place : removed) taken.add(place, 0);
  std::vector<Point> rest;
  for (const Point& place : places) {
    if (!taken.nearest(place)) taken.add(rest.emplace_back(place), 0);
  }
  return rest;
}

void RunState::remove_beads(const Ids& ids) {
  Ids sorted = ids;
  std::ranges::sort(sorted);
  for (const std::uint32_t id : sorted) removed.push_back(setup.beads[setup.index_of(id)].start);
  std::erase_if(setup.beads,
                [&](const TrackedBead& bead) { return std::ranges::binary_search(sorted, bead.id); });
}

void RunState::give_model(TrackedBead& bead, int model) const {
  bead.calibration = setup.calibration;
  bead.model = model;
  bead.home = setup.calibration->beads[model];
  bead.zero_um = 0;
}

void RunState::use(std::shared_ptr<const Calibration> calibration) {
  const bool same_regions = calibration->roi_px == setup.calibration->roi_px;
  setup.calibration = std::move(calibration);
  for (TrackedBead& bead : setup.beads) {
    if (!same_regions)
      bead = {.id = bead.id, .home = bead.home, .start = bead.start, .reference = bead.reference};
  }
}

void RunState::unmark_references_without_z() {
  if (!setup.has_z()) return;
  for (TrackedBead& bead : setup.beads) bead.reference = bead.reference && bead.model >= 0;
}

int RunState::add_consumer(const std::shared_ptr<Outlet>& outlet) {
  constexpr std::size_t kMostConsumers = 64;
  if (outlets.size() >= kMostConsumers) throw InputError("there may be at most {} consumers", kMostConsumers);
  for (const std::uint32_t bead : outlet->settings.beads) {
    if (!setup.beads.empty() && !setup.find(bead))
      throw InputError("there is no bead {} to send to {}", bead, outlet->settings.to.address);
  }
  outlets.push_back(outlet);
  return outlet->id = next_consumer++;
}

RunSetup first_setup(const RunSettings& run, Feed& feed, const FrontEnd& user) {
  RunSetup setup = RunSetup::of(
      run.source.is_empty()
          ? calibrate_scene(*feed.scene(), run.source.filters.load(user), user.progress_of("calibrating"))
          : run.source.load(feed.format(), user),
      feed.format(), run.sample_pixel_um());
  setup.method = run.backend.method;
  setup.exposure_s = feed.exposure_s();
  run.output.apply_to(setup);
  return setup;
}

}  // namespace beadloop
