#include "engine/warnings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace beadloop {
namespace {

// Misfits are judged over this many frames, which outlast most things that pass by.
constexpr int kVerdictFrames = 200;
// A calibration that suits its bead leaves less than this. A radial profile has so little noise that a
// neighbour's fringes alone can raise its misfit to 50.
constexpr float kUnsuitedMisfit = 1.5F;
constexpr float kUnsuitedProfileMisfit = 100;
// A warning names no more beads than fit on a line.
constexpr std::size_t kMaxNamed = 10;

std::string named(std::span<const std::uint32_t> ids) {
  const std::size_t shown = std::min(ids.size(), kMaxNamed);
  return fmt::format("bead{} {}{}", ids.size() == 1 ? "" : "s", fmt::join(ids.first(shown), ", "),
                     shown == ids.size() ? "" : fmt::format(" and {} more", ids.size() - shown));
}

}  // namespace

void RunWarnings::add(const RunSetup& setup, std::span<const Position> positions, const Drift& drift) {
  if (std::exchange(calibration_id_, setup.calibration->id) != setup.calibration->id) {
    tallies_.clear();
    told_of_misfit_.clear();
    told_standings_.clear();
  }
  const float limit = setup.method.kind == MethodKind::fit ? kUnsuitedMisfit : kUnsuitedProfileMisfit;
  tallies_.resize(positions.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    Tally& tally = tallies_[i];
    if (tally.id != setup.beads[i].id) tally = {setup.beads[i].id};
    const Position& p = positions[i];
    if (std::isnan(p.misfit) || (p.status & (status::kLost | status::kOutOfRange)) != 0) continue;
    ++tally.seen_frames;
    // Something else in the region explains a misfit.
    if (p.misfit > limit && (p.status & status::kCrowded) == 0) ++tally.unsuited_frames;
  }
  watch_references(setup, positions, drift);
  if (++frames_ == kVerdictFrames) finish();
}

void RunWarnings::watch_references(const RunSetup& setup, std::span<const Position> positions,
                                   const Drift& drift) {
  std::vector<std::uint32_t> doubted;
  std::string set_aside;
  for (std::size_t i = 0; i < positions.size() && drift.beads >= 0; ++i) {
    const TrackedBead& bead = setup.beads[i];
    if (!bead.reference) continue;
    if (!bead.failure().empty()) set_aside = fmt::format("; calibration set bead {} aside", bead.id);
    const Standing standing = positions[i].standing;
    if (standing == Standing::sound || std::exchange(told_standings_[bead.id], standing) == standing)
      continue;
    if (standing == Standing::in_doubt) {
      doubted.push_back(bead.id);
    } else {
      say_(fmt::format("reference bead {} has moved against the others, and is left out of the drift",
                       bead.id));
    }
  }
  if (!doubted.empty()) {
    say_(fmt::format("the two references disagree, so {} may be loose; a third would show which",
                     named(doubted)));
  }
  frames_without_drift_ = drift.beads == 0 ? std::min(frames_without_drift_ + 1, kVerdictFrames) : 0;
  if (drift.beads > 0) told_of_drift_ = false;
  // That is plain at once if a reference has been set aside.
  const bool lasting = frames_without_drift_ == (set_aside.empty() ? kVerdictFrames : 1);
  if (lasting && !std::exchange(told_of_drift_, true))
    say_("no reference bead can be used, so the drift is unknown and no other bead is valid" + set_aside);
}

void RunWarnings::finish() {
  frames_ = 0;
  std::vector<std::uint32_t> unsuited;
  for (const Tally& tally : std::exchange(tallies_, {})) {
    if (2 * tally.unsuited_frames > tally.seen_frames && told_of_misfit_.insert(tally.id).second)
      unsuited.push_back(tally.id);
  }
  if (unsuited.empty()) return;
  say_(fmt::format(
      "the calibration does not suit {}: the misfit stays high, so z may be off by more than its error "
      "bar; if the beads, the light or the optics have changed, calibrate again",
      named(unsuited)));
}

}  // namespace beadloop
