#include "engine/live/matching.hpp"

#include <algorithm>
#include <cmath>

#include "core/nearby.hpp"

namespace beadloop {
namespace {

// In regions: as far as the tracker itself seeks a field that has moved.
constexpr double kMaxShift = 2.5;
// So many of the listed beads suggest shifts. Some may have gone.
constexpr std::size_t kSuggestingBeads = 16;
// Chance often puts a pair of beads on another pair, but seldom a triangle.
constexpr std::ptrdiff_t kMinMatches = 3;

/// The one that puts the most listed beads on tracked ones, and of several such the shortest.
Point best_shift(std::span<const Point> listed, const RunSetup& setup, const Nearby& tracked) {
  const auto rank = [&](const Point& shift) {
    const auto matches = std::ranges::count_if(
        listed, [&](const Point& place) { return tracked.nearest(place + shift).has_value(); });
    return std::pair(matches, -std::hypot(shift.x_px, shift.y_px));
  };
  Point best;
  auto best_rank = rank(best);
  const std::size_t suggesting = std::min(listed.size(), kSuggestingBeads);
  for (std::size_t i = 0; i < suggesting; ++i) {
    for (const TrackedBead& bead : setup.beads) {
      const Point shift = bead.start - listed[i * listed.size() / suggesting];
      if (std::hypot(shift.x_px, shift.y_px) > kMaxShift * setup.sensor_roi_px()) continue;
      if (const auto own = rank(shift); own.first >= kMinMatches && own > best_rank) {
        best = shift;
        best_rank = own;
      }
    }
  }
  return best;
}

}  // namespace

RunState::Ids adopt_calibration(RunState& state, const std::shared_ptr<const Calibration>& calibration) {
  RunSetup& setup = state.setup;
  require_same_filters(calibration->filters, setup.calibration->filters);
  check_fit(*calibration, setup.format);
  Nearby tracked(state.same_bead_px());
  for (const TrackedBead& bead : setup.beads) tracked.add(bead.start, bead.id);
  const Point shift = best_shift(calibration->beads, setup, tracked);
  state.use(calibration);

  RunState::Ids ids;
  Nearby removed(state.same_bead_px());
  for (const Point& place : state.removed) removed.add(place, 0);
  for (std::size_t model = 0; model < calibration->beads.size(); ++model) {
    const Point place = calibration->beads[model] + shift;
    std::optional<std::uint32_t> id = tracked.nearest(place);
    if (id && std::ranges::count(ids, *id) > 0) continue;
    if (!id) {
      if (!lies_in(place, setup.format) || removed.nearest(place)) continue;
      check_bead_count(std::ssize(setup.beads) + 1);
      id = setup.beads.emplace_back(TrackedBead{state.next_bead++, place, place}).id;
    }
    state.give_model(setup.beads[setup.index_of(*id)], static_cast<int>(model));
    ids.push_back(*id);
  }
  if (ids.empty()) throw InputError("each of its beads has been removed, or is out of view");
  state.unmark_references_without_z();
  return ids;
}

}  // namespace beadloop
