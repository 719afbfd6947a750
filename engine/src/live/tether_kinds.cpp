#include "engine/live/tether_kinds.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop {
namespace {

using Cells = std::vector<Timeline::Cell>;

// A curve has a point for each half turn. A bin in which the magnet may have turned by more belongs to none.
constexpr double kTurnsPerPoint = 0.5;
// A magnet rests while it stays within this share of its range.
constexpr double kRestingShare = 1e-3;
// The mean of a bin is no better than this share of the range of its heights, since those are not
// independent.
constexpr double kErrorPerRange = 0.1;

}  // namespace

std::vector<RotationPoint> live_curve(std::span<const Timeline::Cell> turns,
                                      std::span<const Timeline::Cell> heights) {
  struct Sums {
    double bins = 0, turns = 0, um = 0, range_um = 0;
  };
  std::map<long, Sums> points;
  for (std::size_t bin = 1; bin + 1 < turns.size(); ++bin) {
    // The turns may be read only once a bin, at any time in it. So its heights lie anywhere between the
    // readings on either side.
    const auto is_known = [](const Timeline::Cell& cell) { return cell.count > 0; };
    if (!is_known(heights[bin]) || !std::ranges::all_of(turns.subspan(bin - 1, 3), is_known)) continue;
    const auto [least, most] =
        std::minmax({turns[bin - 1].mean, turns[bin].min, turns[bin].max, turns[bin + 1].mean});
    if (most - least >= kTurnsPerPoint) continue;
    Sums& sums = points[std::lround(turns[bin].mean / kTurnsPerPoint)];
    sums = {sums.bins + 1, sums.turns + turns[bin].mean, sums.um + heights[bin].mean,
            sums.range_um + heights[bin].max - heights[bin].min};
  }
  std::vector<RotationPoint> curve;
  curve.reserve(points.size());
  for (const auto& [step, sums] : points)
    curve.push_back({sums.turns / sums.bins, sums.um / sums.bins,
                     kErrorPerRange * sums.range_um / std::pow(sums.bins, 1.5)});
  return curve;
}

std::pair<std::size_t, std::size_t> widest_stretch(const Cells& turns, const Cells& magnet, double leeway) {
  std::pair<std::size_t, std::size_t> widest;
  float most = 0;
  Timeline::Cell all;
  float rest = kUnknown;
  for (std::size_t first = 0, bin = 0; bin < turns.size(); ++bin) {
    const Timeline::Cell place = magnet.empty() ? Timeline::Cell() : magnet[bin];
    if (std::isnan(rest)) rest = place.mean;
    if (std::max(place.max - rest, rest - place.min) > leeway) {
      first = bin;
      rest = place.mean;
      all = {};
    }
    all.add(turns[bin]);
    if (all.max - all.min >= most) {
      most = all.max - all.min;
      widest = {first, bin + 1};
    }
  }
  return widest;
}

std::map<std::uint32_t, TetherKind> tether_kinds(const Timeline& timeline, const RunSetup& setup, Rig& rig) {
  const Axis* turns_axis = rig.with_role("turns");
  const Axis* magnet = rig.with_role("magnet");
  if (turns_axis == nullptr) return {};
  std::vector<std::uint32_t> ids;
  for (const TrackedBead& bead : setup.beads) {
    if (!bead.reference) ids.push_back(bead.id);
  }
  Timeline::View view = timeline.view(setup, ids, {});
  const Cells& turns = view.channels[turns_axis->settings().name + "_measured"];
  const auto [first, end] =
      magnet == nullptr
          ? widest_stretch(turns, {}, 0)
          : widest_stretch(turns, view.channels[magnet->settings().name + "_measured"],
                           kRestingShare * (magnet->settings().max() - magnet->settings().min()));
  std::map<std::uint32_t, TetherKind> kinds;
  for (const auto& [id, heights] : view.beads)
    kinds[id] = kind_of(live_curve(std::span(turns).subspan(first, end - first),
                                   std::span(heights).subspan(first, end - first)));
  return kinds;
}

}  // namespace beadloop
