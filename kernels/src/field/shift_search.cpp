#include "field/shift_search.hpp"

#include <ranges>
#include <tuple>
#include <utility>

namespace beadloop::kernels {
namespace {

// In regions. A probe finds a bead a third of a region away, so probes on a grid of half a region miss none.
// They cover moves up to this long, and objects that are seen by luck can prove longer ones.
constexpr float kProbeSpacing = 0.5F;
constexpr int kProbeRings = 5;
constexpr float kLongestMove = 4;
// These bound the work in a frame: so many of the newest objects suggest moves, and so many moves are kept.
constexpr std::size_t kSeeds = 8;
constexpr std::size_t kMaxCandidates = 32;
// A move is given up if it explains under a sixth of this many objects.
constexpr int kFirstObjects = 48;
// Room for the objects of a round, in which each bead may report one in several frames.
constexpr std::size_t kObjectsPerSite = 8;
constexpr std::size_t kSpareObjects = 256;
// A move with this share of the best one's support is its rival, and both get this many probes.
constexpr float kRivalShare = 0.75F;
constexpr int kProbesPerRival = 2;
// Among beads that are not listed, chance often matches a pair but seldom a triangle.
constexpr int kMinSupport = 3;
// In a large field chance puts under one object in 16 on a site. Twice that, and a margin, is proof.
constexpr int kObjectsPerChance = 8;
constexpr int kChanceMargin = 8;

}  // namespace

ShiftSearch::ShiftSearch(std::size_t sites, float roi_px) : roi_px_(roi_px), matched_in_(sites) {
  for (int y = -kProbeRings; y <= kProbeRings; ++y) {
    for (int x = -kProbeRings; x <= kProbeRings; ++x) {
      if (x * x + y * y <= kProbeRings * kProbeRings)
        offsets_.emplace_back(kProbeSpacing * roi_px * Eigen::Vector2i(x, y).cast<float>());
    }
  }
  std::ranges::sort(offsets_, {}, [](const Offset& offset) {
    return std::tuple(offset.squaredNorm(), offset.y(), offset.x());
  });
  objects_.reserve(kObjectsPerSite * sites + kSpareObjects);
  candidates_.reserve(kMaxCandidates + 1);
}

void ShiftSearch::clear() {
  objects_.clear();
  candidates_.clear();
  ranked_objects_ = next_offset_ = 0;
}

void ShiftSearch::add_object(const Offset& place) {
  if (objects_.size() < objects_.capacity()) objects_.push_back(place);
}

void ShiftSearch::score(Candidate& candidate, const Layout& layout) {
  ++scorings_;
  candidate.support = 0;
  int objects = 0;
  int explained = 0;
  for (const Offset& object : objects_) {
    if (objects++ == kFirstObjects && 6 * explained < kFirstObjects) break;
    const Offset place = object - candidate.move;
    bool found = false;
    layout.index->for_each_near(place, roi_px_ / 3, [&](std::size_t i) {
      if (!is_within(place - layout.sites[i].last, layout.sites[i].tolerance_px())) return;
      found = true;
      if (std::exchange(matched_in_[i], scorings_) != scorings_) ++candidate.support;
    });
    explained += found ? 1 : 0;
  }
  candidate.complete = explained == std::ssize(objects_);
}

namespace {

bool ranks_before(const ShiftSearch::Candidate& a, const ShiftSearch::Candidate& b) {
  return std::tuple(-a.support, a.move.squaredNorm()) < std::tuple(-b.support, b.move.squaredNorm());
}

}  // namespace

void ShiftSearch::consider(const Offset& move, const Layout& layout) {
  Candidate candidate{move};
  score(candidate, layout);
  candidates_.insert(std::ranges::upper_bound(candidates_, candidate, ranks_before), candidate);
  if (candidates_.size() > kMaxCandidates) candidates_.pop_back();
}

void ShiftSearch::update(const Layout& layout) {
  const std::size_t fresh = objects_.size() - std::exchange(ranked_objects_, objects_.size());
  if (fresh == 0) return;
  for (Candidate& candidate : candidates_) score(candidate, layout);
  std::ranges::sort(candidates_, ranks_before);
  const std::size_t seeds = std::min(fresh, kSeeds);
  for (std::size_t seed = 0; seed < seeds; ++seed) {
    const Offset& object = objects_[objects_.size() - 1 - seed * fresh / seeds];
    layout.index->for_each_near(object, kLongestMove * roi_px_, [&](std::size_t i) {
      const Offset move = object - layout.sites[i].last;
      const auto is_same = [&](const Candidate& known) {
        return is_within(known.move - move, layout.sites[i].tolerance_px());
      };
      if (is_within(move, kLongestMove * roi_px_) && std::ranges::none_of(candidates_, is_same))
        consider(move, layout);
    });
  }
}

bool ShiftSearch::needs_probes(const Candidate& candidate) const {
  const auto is_rival = [&](const Candidate& c) {
    return static_cast<float>(c.support) >= kRivalShare * static_cast<float>(candidates_[0].support);
  };
  return candidates_.size() > 1 && is_rival(candidates_[1]) && is_rival(candidate) &&
         candidate.probes < kProbesPerRival;
}

std::optional<ShiftSearch::Candidate> ShiftSearch::winner() const {
  if (candidates_.empty() ||
      std::ranges::any_of(candidates_, [&](const Candidate& c) { return needs_probes(c); }))
    return std::nullopt;
  return candidates_[0];
}

bool ShiftSearch::is_proven(const Candidate& candidate, const Layout& layout) const {
  // A pair will do where nothing else is to be seen.
  if (candidate.support < kMinSupport) return candidate.support > 1 && candidate.complete && round_is_over();
  const auto expected = std::ranges::count_if(layout.sites, [&](const Site& site) {
    return site.followed && layout.view.contains(site.last + candidate.move);
  });
  return 2 * candidate.support > expected ||
         candidate.support > std::ssize(objects_) / kObjectsPerChance + kChanceMargin;
}

// The move is tested where it puts a bead that has not been seen.
std::optional<Offset> ShiftSearch::probe_for(Candidate& candidate, const Layout& layout) {
  Candidate marking = candidate;
  score(marking, layout);
  while (candidate.next_site < layout.sites.size()) {
    const std::size_t i = candidate.next_site++;
    Offset place = layout.sites[i].last + candidate.move;
    if (!layout.sites[i].followed || matched_in_[i] == scorings_ || !layout.view.contains(place)) continue;
    ++candidate.probes;
    return place;
  }
  candidate.probes = kProbesPerRival;
  return std::nullopt;
}

std::optional<Offset> ShiftSearch::next_probe(const Layout& layout) {
  for (Candidate& candidate : candidates_) {
    if (!needs_probes(candidate)) continue;
    if (std::optional<Offset> place = probe_for(candidate, layout)) return place;
  }
  // A move that two beads agree on is more likely than any other.
  if (!candidates_.empty() && candidates_[0].support > 1) {
    if (std::optional<Offset> place = probe_for(candidates_[0], layout)) return place;
  }
  while (!round_is_over()) {
    const Offset& offset = offsets_[next_offset_++];
    for (std::size_t tried = 0; tried < layout.sites.size(); ++tried) {
      const Site& site = layout.sites[next_site_++ % layout.sites.size()];
      if (site.followed && layout.view.contains(site.last + offset)) return site.last + offset;
    }
  }
  return std::nullopt;
}

}  // namespace beadloop::kernels
