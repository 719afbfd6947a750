#include "core/references.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop {
namespace {

// A bead's base is the mean over about this many frames. It counts once it has had that many, and starts
// again if it has been missing for as long.
constexpr int kMemoryFrames = 100;
// Its scatter is known well enough after this many.
constexpr int kScatterFrames = 10;
// Stuck beads keep their places among each other to within this, and to within this share of the drift, since
// no two calibrations have quite the same scale.
constexpr double kAgreementUm = 0.03;
constexpr double kAgreementShare = 0.05;
// A bead is odd when it is further off than that by this many times the typical bead's scatter, which is six
// standard deviations of the difference between two of three.
constexpr double kOddScatters = 10;
// Two beads that are this much further apart still could put the others over 0.1 um off, and are of no use.
constexpr double kUselessUm = 0.2;

}  // namespace

DriftFollower::DriftFollower(const RunSetup& setup) : setup_(&setup) {
  for (std::size_t i = 0; i < setup.beads.size(); ++i) {
    if (setup.beads[i].reference) references_.push_back({{setup.beads[i].id}, i});
  }
  values_.reserve(references_.size());
}

const Drift& DriftFollower::update(std::span<const Position> positions) {
  if (references_.empty()) return drift_;
  for (Reference& r : references_) {
    r.at = in_sample(*setup_, positions[r.index]);
    if (r.standing == Standing::in_doubt) r.standing = Standing::sound;
  }
  choose();
  bool usable = true;
  for (int axis = 0; axis < 3; ++axis) {
    leave_out_jumpers(axis);
    usable = leave_out_creepers(axis) && usable;
  }
  average();
  for (Reference& r : references_) learn(r);
  for (double& creep_um : creep_um_) creep_um -= creep_um / kMemoryFrames;
  if (!usable) drift_.beads = 0;
  return drift_;
}

// The best that is there counts: beads that are settled, else those that have ever been seen, else any.
void DriftFollower::choose() {
  const auto rank = [](const Reference& r) {
    if (!r.at.valid() || r.standing == Standing::left_out) return -1;
    return (r.learnt == kMemoryFrames ? 2 : 0) + (r.seen > 0 ? 1 : 0);
  };
  const int best = rank(*std::ranges::max_element(references_, {}, rank));
  for (Reference& r : references_) {
    r.counts = best >= 0 && rank(r) == best;
    if (!r.counts) continue;
    r.learnt = kMemoryFrames;
    for (int axis = 0; axis < 3 && r.seen == 0; ++axis) r.base_um[axis] = r.at.um[axis] - drift_.um[axis];
  }
}

int DriftFollower::counting() const {
  return static_cast<int>(std::ranges::count_if(references_, &Reference::counts));
}

// Of two middle values it takes the one nearer to 0, since one bead is more likely to have moved alone than
// to have stayed behind. A value that is not a number, such as z without a calibration, counts as 0.
double DriftFollower::median_of(const auto& value) {
  values_.clear();
  for (const Reference& r : references_) {
    if (r.counts) values_.push_back(std::isnan(value(r)) ? 0 : value(r));
  }
  if (values_.empty()) return 0;
  std::ranges::sort(values_);
  const double lower = values_[(values_.size() - 1) / 2];
  const double upper = values_[values_.size() / 2];
  return std::abs(lower) < std::abs(upper) ? lower : upper;
}

double DriftFollower::tolerance_um(const Reference& r, int axis) const {
  return kAgreementUm + kAgreementShare * std::abs(drift_.um[axis] - r.origin_drift_um[axis]);
}

void DriftFollower::leave_out_jumpers(int axis) {
  const auto step_um = [&](const Reference& r) { return r.at.um[axis] - r.base_um[axis] - drift_.um[axis]; };
  const double common_um = median_of(step_um);
  const double scatter_um = std::sqrt(median_of([&](const Reference& r) { return r.scatter_um2[axis]; }));
  for (Reference& r : references_) {
    const double noise_um = std::max<double>(scatter_um, r.at.sigma_um[axis]);
    const double limit_um =
        tolerance_um(r, axis) + kAgreementShare * std::abs(common_um) + kOddScatters * noise_um;
    if (!(r.counts && r.seen >= kScatterFrames && std::abs(step_um(r) - common_um) > limit_um)) continue;
    r.counts = false;
    r.standing = Standing::left_out;
    r.learnt = 0;
  }
}

bool DriftFollower::leave_out_creepers(int axis) {
  const auto creep_um = [&](const Reference& r) {
    return r.seen < kMemoryFrames ? 0 : r.base_um[axis] - r.origin_um[axis];
  };
  const double common_um = median_of(creep_um);
  const auto odd_um = [&](const Reference& r) { return creep_um(r) - common_um; };
  // Where all beads creep, as when the sample tilts, the one that creeps most is not odd.
  const double spread_um = median_of([&](const Reference& r) { return std::abs(odd_um(r)); });
  const double scatter_um = std::sqrt(median_of([&](const Reference& r) { return r.scatter_um2[axis]; }));
  for (Reference& r : references_) {
    const double limit_um = tolerance_um(r, axis) + kOddScatters * std::max(spread_um, scatter_um);
    if (!(r.counts && std::abs(odd_um(r)) > limit_um)) continue;
    const int beads = counting();
    if (beads == 2) {
      for (Reference& either : references_)
        either.standing = either.counts ? Standing::in_doubt : either.standing;
      return std::abs(odd_um(r)) < limit_um + kUselessUm;
    }
    creep_um_[axis] += odd_um(r) / beads;
    r.counts = false;
    r.standing = Standing::left_out;
    r.learnt = 0;
  }
  return true;
}

void DriftFollower::average() {
  Drift now{.beads = counting()};
  for (const Reference& r : references_) {
    for (int axis = 0; axis < 3 && r.counts; ++axis) {
      now.um[axis] += r.at.um[axis] - r.base_um[axis];
      now.sigma_um[axis] += r.at.sigma_um[axis] * r.at.sigma_um[axis];
    }
  }
  drift_.beads = now.beads;
  for (int axis = 0; axis < 3 && now.beads > 0; ++axis) {
    drift_.um[axis] = now.um[axis] / now.beads;
    drift_.sigma_um[axis] = std::sqrt(now.sigma_um[axis]) / static_cast<float>(now.beads);
  }
}

// The deviations of the beads that count add up to 0, so learning their bases leaves the drift as it is. It
// only makes each one's mean deviation 0, which is why the others can go on without it.
void DriftFollower::learn(Reference& r) {
  for (int axis = 0; axis < 3; ++axis) r.base_um[axis] += creep_um_[axis] / kMemoryFrames;
  r.missed = r.at.valid() ? 0 : std::min(r.missed + 1, kMemoryFrames);
  if (r.missed == kMemoryFrames) r.learnt = 0;
  if (r.missed > 0 || drift_.beads == 0) return;
  r.learnt = std::min(r.learnt + 1, kMemoryFrames);
  r.seen = std::min(r.seen + 1, kMemoryFrames + 1);
  bool near_origin = true;
  for (int axis = 0; axis < 3; ++axis) {
    const double place_um = r.at.um[axis] - drift_.um[axis];
    const double deviation_um = place_um - r.base_um[axis];
    if (r.learnt > 1) r.scatter_um2[axis] += (deviation_um * deviation_um - r.scatter_um2[axis]) / r.seen;
    r.base_um[axis] += deviation_um / r.learnt;
    const double limit_um = tolerance_um(r, axis) + kOddScatters * std::sqrt(r.scatter_um2[axis]);
    near_origin = near_origin && !(std::abs(place_um - r.origin_um[axis]) > 0.5 * limit_um);
  }
  if (r.standing == Standing::left_out) {
    // It must be back where it was, and stay there.
    if (!near_origin) r.learnt = 0;
    if (r.learnt == kMemoryFrames) r.standing = Standing::sound;
  } else if (r.seen <= kMemoryFrames) {
    r.origin_um = r.base_um;
    r.origin_drift_um = drift_.um;
  }
}

void DriftFollower::mark(std::span<Position> positions) const {
  for (const Reference& r : references_) positions[r.index].standing = r.standing;
}

DriftFollower::Reference* DriftFollower::find(std::uint32_t id) {
  const auto found = std::ranges::lower_bound(references_, id, {}, &Reference::id);
  return found == references_.end() || found->id != id ? nullptr : &*found;
}

void DriftFollower::continue_from(const DriftFollower& earlier) {
  const RunSetup& before = *earlier.setup_;
  const auto keeps_its_z = [&](const TrackedBead& bead) {
    const std::optional<std::size_t> index = before.find(bead.id);
    return bead.calibration && index && bead.has_model_of(before.beads[*index]);
  };
  if (setup_->calibration != before.calibration && std::ranges::none_of(setup_->beads, keeps_its_z)) return;
  drift_ = references_.empty() ? Drift{.um = earlier.drift_.um} : earlier.drift_;
  creep_um_ = earlier.creep_um_;
  for (const Reference& old : earlier.references_) {
    Reference* same = find(old.id);
    if (same == nullptr || !setup_->beads[same->index].has_model_of(before.beads[old.index])) continue;
    static_cast<Origin&>(*same) = old;
    same->missed = old.missed;
  }
}

void DriftFollower::write_to(Memory& memory) const {
  memory.drift_um = drift_.um;
  memory.creep_um = creep_um_;
  std::ranges::copy(references_, memory.origins.begin());
}

void DriftFollower::continue_from(const Memory& memory) {
  drift_.um = memory.drift_um;
  creep_um_ = memory.creep_um;
  for (const Origin& origin : memory.origins) {
    if (Origin* same = find(origin.id)) *same = origin;
  }
}

}  // namespace beadloop
