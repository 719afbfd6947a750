#include "field/field.hpp"

#include <utility>

#include "core/backend.hpp"
#include "core/regions.hpp"

namespace beadloop::kernels {
namespace {

// The shift is read from this many beads, which is fewer than go into a datagram, if so many of them agree.
constexpr std::size_t kWitnesses = 24;
constexpr int kQuorum = 8;
// When beads move each their own way, they keep their numbers if no more than one in so many has gone.
constexpr int kVotersPerMissing = 8;
// The same, once a whole search has found no better explanation.
constexpr int kVotersPerMissingAfterSearch = 4;
// Chance seldom puts another object within this share of a region of where a bead was.
constexpr float kStillShare = 1.0F / 32;
// A bead's usual step, and the error in the shift that steps add up to, are forgotten at this rate.
constexpr float kForgetting = 1.0F / 16;
// A missing bead is led again when the field has moved by this much.
constexpr float kStaleLeadPx = 2;
// A search finds a bead that is this share of its reach away.
constexpr float kFoundShare = 0.25F;
// A bead can be seen when it is this share of a region inside the image.
constexpr float kViewMargin = 0.3F;

bool is_matched(const Finding& finding) {
  return (finding.result.status & BL_MATCHED) != 0;
}

Place as_place(const Offset& offset) {
  return {offset.x(), offset.y()};
}

}  // namespace

Field::Field(std::vector<Member> members, const Job& job, LeadFn lead)
    : members_(std::move(members)),
      roi_px_(static_cast<float>(job.roi)),
      view_(Offset::Constant(kViewMargin * roi_px_),
            Offset(Eigen::Array2i(job.width, job.height).cast<float>() - kViewMargin * roi_px_)),
      lead_(std::move(lead)),
      sites_(members_.size()),
      regions_(members_.size()),
      index_(members_.size(), roi_px_),
      search_(members_.size(), roi_px_) {
  probers_.reserve(kMaxProbes);
  probe_paths_.reserve(kMaxProbes);
  steps_.reserve(members_.size());
  lay_out();
  for (std::size_t i = 0; i < members_.size(); ++i) {
    if (!members_[i].inherited) restart(i, sites_[i].last);
  }
}

void Field::reset() {
  lay_out();
  for (std::size_t i = 0; i < members_.size(); ++i) restart(i, sites_[i].last);
}

void Field::lay_out() {
  shift_.setZero();
  known_ = true;
  search_.clear();
  probers_.clear();
  probe_paths_.clear();
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const Member& member = members_[i];
    const Offset start = member.origin + member.start;
    // A list may be rough, so the first step may be long.
    sites_[i] = {start, start, member.reach_px, std::pow(member.reach_px / 8, 2.0F), member.usable};
    regions_[i].path = {start, start};
    regions_[i].traits = {.reach_px = member.reach_px};
    regions_[i].lead.probing = 0;
  }
  bound_reaches();
}

void Field::continue_from(const Field& earlier) {
  shift_ = earlier.shift_;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    Site& site = sites_[i];
    const auto same = std::ranges::lower_bound(earlier.members_, members_[i].id, {}, &Member::id);
    if (same == earlier.members_.end() || same->id != members_[i].id || earlier.roi_px_ != roi_px_) {
      site.home = site.last = regions_[i].next - shift_;
      site.reach_px = members_[i].reach_px;
      continue;
    }
    // The old reach still keeps it off beads that have been taken from the list.
    const std::size_t old = same - earlier.members_.begin();
    site = earlier.sites_[old];
    if (members_[i].inherited) {
      regions_[i] = earlier.regions_[old];
      known_ = earlier.known_;
    }
    site.followed = site.followed && members_[i].usable;
    regions_[i].traits = earlier.regions_[old].traits;
  }
  bound_reaches();
  for (std::size_t i = 0; i < members_.size(); ++i) {
    if (members_[i].inherited) {
      Lead& lead = regions_[i].lead;
      if (lead.probing == 0 && lead.reach_px == sites_[i].reach_px) continue;
      lead.probing = 0;
      lead.reach_px = sites_[i].reach_px;
      lead_(i, lead);
      continue;
    }
    // A recording holds the start that the set-up gave, and tracks again exactly only from there.
    const Offset expected = expected_place(i);
    const bool near = is_within(regions_[i].next - expected, kFoundShare * sites_[i].reach_px);
    restart(i, near ? regions_[i].next : expected);
  }
}

void Field::bound_reaches() {
  index_.build(sites_, &Site::home);
  indexed_ = false;
  for (Site& site : sites_) {
    index_.for_each_near(site.home, 2 * site.reach_px, [&](std::size_t other) {
      const float distance_px = (sites_[other].home - site.home).norm();
      if (distance_px > kSameBeadPx) site.reach_px = std::min(site.reach_px, distance_px / 2);
    });
  }
}

const PlaceIndex& Field::index() {
  if (!std::exchange(indexed_, true)) index_.build(sites_, &Site::last);
  return index_;
}

ShiftSearch::Layout Field::layout() {
  return {sites_, &index(), view_.translated(-shift_)};
}

std::size_t Field::witnesses() const {
  return known_ ? std::min(kWitnesses, sites_.size()) : sites_.size();
}

Offset Field::place_of(std::size_t bead, const Finding& finding) const {
  return members_[bead].origin + Offset(finding.result.x, finding.result.y) - shift_;
}

Offset Field::step_of(std::size_t bead, const Finding& finding) const {
  const Site& site = sites_[bead];
  const Offset place = place_of(bead, finding);
  const bool came_home = !site.is_at_home() && !is_within(place - site.last, site.reach_px);
  return place - (came_home ? site.home : site.last);
}

// Of two middle values it takes the smaller, since one bead that moves is more likely than one that is left.
Offset Field::median_step(std::span<const Finding> findings) {
  steps_.clear();
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if (is_matched(findings[i])) steps_.push_back(step_of(i, findings[i]));
  }
  Offset median = Offset::Zero();
  for (int axis = 0; axis < 2 && !steps_.empty(); ++axis) {
    const auto along = [axis](const Offset& step) { return step[axis]; };
    const auto upper = steps_.begin() + std::ssize(steps_) / 2;
    std::ranges::nth_element(steps_, upper, {}, along);
    const auto lower =
        steps_.size() % 2 == 1 ? upper : std::ranges::max_element(steps_.begin(), upper, {}, along);
    median[axis] = std::abs(along(*lower)) < std::abs(along(*upper)) ? along(*lower) : along(*upper);
  }
  return median;
}

Field::Poll Field::poll(std::span<const Finding> findings, const Offset& move) const {
  Poll poll;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const bool matched = is_matched(findings[i]);
    if (matched || sites_[i].followed) ++poll.voters;
    if (!matched && sites_[i].followed) ++poll.missing;
    const float tolerance_px = sites_[i].tolerance_px();
    if (!matched || !is_within(step_of(i, findings[i]) - move, tolerance_px)) continue;
    ++poll.agreeing;
    if (is_within(move, tolerance_px)) ++poll.unmoved;
  }
  return poll;
}

bool Field::read_shift(std::span<const Finding> findings) {
  const bool all = findings.size() == sites_.size();
  const Offset median = median_step(findings);
  const Poll seen = poll(findings, median);
  const bool still = 2 * seen.unmoved >= seen.voters;
  if (!all && !(still && seen.unmoved >= kQuorum)) return false;
  // Beads in rows that have all taken their neighbours agree too. Only those that are missing show it.
  const bool scattered = 2 * seen.agreeing < seen.voters && kVotersPerMissing * seen.missing <= seen.voters;
  const std::optional<Offset> move =
      still || seen.missing == 0 || scattered ? median : searched_move(findings, median);
  known_ = move.has_value();
  if (move) {
    shift_ += *move;
    search_.clear();
  }
  return true;
}

std::optional<Offset> Field::searched_move(std::span<const Finding> findings, const Offset& median) {
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if ((findings[i].result.status & (BL_MATCHED | BL_SIGHTED)) != 0)
      search_.add_object(place_of(i, findings[i]));
  }
  const ShiftSearch::Layout sites = layout();
  search_.update(sites);
  const std::optional<ShiftSearch::Candidate> best = search_.winner();
  if (!best) return std::nullopt;
  // A move that the beads have found by themselves needs less support than one that was searched for.
  const Poll own = poll(findings, best->move);
  const bool beyond_chance = own.agreeing > std::max(own.missing, 1) || own.agreeing >= kQuorum ||
                             (own.unmoved > 0 && is_within(best->move, kStillShare * roi_px_));
  const bool found_by_beads = own.agreeing > own.dissenting() && (beyond_chance || search_.round_is_over());
  if (found_by_beads) return best->move;
  if (search_.is_proven(*best, sites)) {
    // The beads are sent there, and must still find themselves.
    shift_ += best->move;
    sent_ = true;
  } else if (search_.round_is_over() && kVotersPerMissingAfterSearch * own.missing <= own.voters) {
    return median;
  }
  return std::nullopt;
}

// A bead holds the disc around its home or, once it has left that, the disc around itself.
bool Field::is_taken(std::size_t bead, const Offset& place) {
  bool taken = false;
  index().for_each_near(place, 2 * roi_px_, [&](std::size_t i) {
    const Site& other = sites_[i];
    if (is_within(other.home - sites_[bead].home, kSameBeadPx)) return;
    taken = taken || is_within(place - (other.is_at_home() ? other.home : other.last), other.reach_px);
  });
  return taken;
}

bool Field::vet(std::size_t bead, const Finding& finding) {
  Site& site = sites_[bead];
  Region& region = regions_[bead];
  const bool matched = is_matched(finding);
  const Offset place = place_of(bead, finding);
  region.path = {region.next, matched ? Offset(place + shift_) : region.next};
  region.next = region.path.to;
  if (!known_) return !matched;

  const bool at_home = is_within(place - site.home, site.reach_px);
  const bool vouched =
      matched && ((at_home && site.is_at_home()) ||
                  ((at_home || is_within(place - site.last, site.reach_px)) && !is_taken(bead, place)));
  const bool was_followed = std::exchange(site.followed, vouched);
  if (!vouched) {
    const Offset expected = expected_place(bead);
    if (was_followed || matched || !is_within(region.next - expected, kStaleLeadPx)) restart(bead, expected);
    return !matched;
  }
  if (was_followed) site.step_px2 += kForgetting * ((place - site.last).squaredNorm() - site.step_px2);
  site.last = place;
  region.traits = finding.traits;
  if (at_home) {
    slip_ += place - site.home;
    ++at_home_;
  }
  return true;
}

void Field::restart(std::size_t bead, const Offset& start) {
  Region& region = regions_[bead];
  region.next = start;
  Lead& lead = region.lead;
  lead.home = as_place(sites_[bead].home + shift_ - members_[bead].origin);
  lead.reach_px = sites_[bead].reach_px;
  lead.serial = lead.serial % std::numeric_limits<int>::max() + 1;
  lead.start = as_place(start - members_[bead].origin);
  lead.traits = region.traits;
  lead_(bead, lead);
}

void Field::end_frame(std::span<const Finding> findings) {
  if (at_home_ > 0)
    shift_ +=
        kForgetting * std::exchange(slip_, Offset::Zero()) / static_cast<float>(std::exchange(at_home_, 0));
  if (known_) indexed_ = false;
  probe_paths_.clear();
  for (const std::size_t bead : probers_) {
    Lead& lead = regions_[bead].lead;
    const Offset from = members_[bead].origin + Offset(lead.probe.x, lead.probe.y);
    const bool sighted = (findings[bead].result.status & BL_SIGHTED) != 0;
    probe_paths_.push_back({from, sighted ? Offset(place_of(bead, findings[bead]) + shift_) : from});
    lead.probing = 0;
    lead_(bead, lead);
  }
  probers_.clear();
  if (!known_ && sites_.size() > 1) plan_probes(findings);
}

void Field::plan_probes(std::span<const Finding> findings) {
  if (std::exchange(sent_, false) || search_.round_is_over()) {
    search_.clear();
    for (std::size_t i = 0; i < sites_.size(); ++i) {
      const Offset expected = expected_place(i);
      if (!is_within(regions_[i].next - expected, kStaleLeadPx)) restart(i, expected);
    }
  }
  const ShiftSearch::Layout sites = layout();
  for (std::size_t i = 0; i < sites_.size() && probers_.size() < kMaxProbes; ++i) {
    if (is_matched(findings[i])) continue;
    const std::optional<Offset> place = search_.next_probe(sites);
    if (!place) return;
    Lead& lead = regions_[i].lead;
    lead.probing = 1;
    lead.probe = as_place(*place + shift_ - members_[i].origin);
    lead_(i, lead);
    probers_.push_back(i);
  }
}

}  // namespace beadloop::kernels
