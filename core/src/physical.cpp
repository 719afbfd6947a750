#include "core/physical.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop {
namespace {

// A bead's base is the mean over about this many frames. It counts once it has had that many, and starts
// again if it has been missing for as long.
constexpr int kMemoryFrames = 100;

}  // namespace

DriftFollower::DriftFollower(const RunSetup& setup) : setup_(&setup) {
  for (std::size_t i = 0; i < setup.beads.size(); ++i) {
    if (setup.beads[i].reference) references_.push_back({i});
  }
}

// The deviations of the beads that count add up to 0, so learning their bases leaves the drift as it is. It
// only makes each one's mean deviation 0, which is why the others can go on without it.
const Drift& DriftFollower::update(std::span<const Position> positions) {
  if (references_.empty()) return drift_;
  // The best that is there counts: beads that are settled, else those that have ever been seen, else any.
  const auto rank = [&](const Reference& r) {
    return !positions[r.index].valid() ? -1 : (r.learnt == kMemoryFrames ? 2 : 0) + (r.ever_seen ? 1 : 0);
  };
  const int best = rank(*std::ranges::max_element(references_, {}, rank));
  Drift now{.beads = 0};
  for (Reference& r : references_) {
    if (rank(r) != best || best < 0) continue;
    const Physical at = in_sample(*setup_, positions[r.index]);
    for (int axis = 0; axis < 3; ++axis) {
      if (!r.ever_seen) r.base_um[axis] = at.um[axis] - drift_.um[axis];
      now.um[axis] += at.um[axis] - r.base_um[axis];
      now.sigma_um[axis] += at.sigma_um[axis] * at.sigma_um[axis];
    }
    r.learnt = kMemoryFrames;
    ++now.beads;
  }
  drift_.beads = now.beads;
  for (int axis = 0; axis < 3 && now.beads > 0; ++axis) {
    drift_.um[axis] = now.um[axis] / now.beads;
    drift_.sigma_um[axis] = std::sqrt(now.sigma_um[axis]) / static_cast<float>(now.beads);
  }
  for (Reference& r : references_) {
    r.missed = positions[r.index].valid() ? 0 : std::min(r.missed + 1, kMemoryFrames);
    if (r.missed == kMemoryFrames) r.learnt = 0;
    if (r.missed > 0) continue;
    r.ever_seen = true;
    r.learnt = std::min(r.learnt + 1, kMemoryFrames);
    const Triple at = in_sample(*setup_, positions[r.index]).um;
    for (int axis = 0; axis < 3; ++axis)
      r.base_um[axis] += (at[axis] - drift_.um[axis] - r.base_um[axis]) / r.learnt;
  }
  return drift_;
}

void DriftFollower::continue_from(const DriftFollower& earlier) {
  if (references_.empty() || setup_->calibration != earlier.setup_->calibration) return;
  drift_ = earlier.drift_;
  for (const Reference& old : earlier.references_) {
    const std::optional<std::size_t> index = setup_->find(earlier.setup_->beads[old.index].id);
    if (!index || !setup_->beads[*index].reference) continue;
    Reference& same = *std::ranges::lower_bound(references_, *index, {}, &Reference::index);
    same = old;
    same.index = *index;
  }
}

}  // namespace beadloop
