#include "calibrate/surroundings.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/median.hpp"
#include "kernel_names.hpp"
#include "templates/fit_tables.hpp"

namespace beadloop::calibrating {
namespace {

// These are in regions. Two beads within one wide window look like one, so a narrow one is tried too.
constexpr float kNarrowWindow = 0.28F;
// Centres that are closer than this belong to one object.
constexpr double kSameObject = 0.2;
// From further off, a bead's rings have faded before they reach the region.
constexpr double kFurthestNeighbour = 1.2;
// Dust is symmetric too, but has less than this share of a bead's strength.
constexpr float kMinStrength = 0.1F;
constexpr int kDirections = 12;
constexpr float kSurveyTolerancePx = 0.2F;

}  // namespace

// The median difference across 2x2 blocks gives a pixel's standard deviation.
float CentreFinder::spike_at(const ImageView& frame, Point place) const {
  // Smoothing leaves no pixel that stands out alone.
  if (job().grain > 1) return 0;
  const int roi = job().roi;
  const std::vector<float> pixels =
      to_floats(frame.crop(region_start(0, static_cast<float>(place.x_px), roi, job().width),
                           region_start(0, static_cast<float>(place.y_px), roi, job().height), roi, roi));
  std::vector<float> differences;
  for (std::size_t i = 0; i + roi + 1 < pixels.size(); i += 3) {
    const float difference = std::abs(pixels[i] - pixels[i + 1] - pixels[i + roi] + pixels[i + roi + 1]);
    if (difference > 0) differences.push_back(difference);
  }
  constexpr float kMedianOfUnitNoise = 2 * 0.6745F;
  return kSpikePerNoise * median(std::move(differences)) / kMedianOfUnitNoise;
}

// Whatever the search for a lost bead could take for it, the same search finds here.
void Surroundings::look(CentreFinder& finder, const ImageView& frame, std::size_t bead, float reach_px) {
  const auto roi_px = static_cast<float>(finder.job().roi);
  const float spike = finder.spike_at(frame, place_);
  std::vector<RoundObject> found;
  const auto look_from = [&](Point start, float window) {
    const Symmetry seen =
        finder.centre_near(frame, bead, start, {spike, window * roi_px, kSurveyTolerancePx});
    if (seen.certain) found.push_back({seen.centre, seen.strength});
  };
  look_from(place_, kNarrowWindow);
  look_from(place_, 1);
  ++looks_;
  for (const auto& [away, window] :
       {std::pair(0.4, kNarrowWindow), {0.7, kNarrowWindow}, {0.5, 1}, {0.9, 1}}) {
    for (int i = 0; i < kDirections; ++i) {
      // Every other look falls between the directions of the one before.
      const double angle = std::numbers::pi / kDirections * (2 * i + looks_);
      look_from(
          {place_.x_px + away * roi_px * std::cos(angle), place_.y_px + away * roi_px * std::sin(angle)},
          window);
    }
  }
  note(found, finder.job().roi, reach_px);
}

void Surroundings::look_closely(const ImageView& frame, int roi_px, float reach_px) {
  ++looks_;
  note(round_objects(frame, place_, kFurthestNeighbour * roi_px, judged_radius_px(roi_px),
                     kSameObject * roi_px),
       roi_px, reach_px);
}

void Surroundings::note(std::span<const RoundObject> found, int roi_px, float reach_px) {
  if (found.empty()) return;
  RoundObject own =
      std::ranges::min(found, {}, [&](const RoundObject& o) { return distance_px(o.centre, place_); });
  if (arm_) own.centre = place_;
  if (distance_px(own.centre, place_) < kSameObject * std::min<double>(roi_px, 2 * reach_px))
    place_ = own.centre;
  for (const RoundObject& other : found) {
    const Point offset{other.centre.x_px - own.centre.x_px, other.centre.y_px - own.centre.y_px};
    if (other.strength <= kMinStrength * own.strength || distance_px(offset) <= kSameObject * roi_px ||
        (arm_ && distance_px(offset, *arm_) <= kSameObject * roi_px))
      continue;
    clearance_px_ = std::min(clearance_px_, static_cast<float>(distance_px(offset)));
    const auto known = std::ranges::find_if(
        others_, [&](const Other& o) { return distance_px(o.offset, offset) < kSameObject * roi_px; });
    if (known == others_.end()) {
      others_.push_back({offset, 1, looks_});
    } else if (std::exchange(known->last_look, looks_) != looks_) {
      const double share = 1.0 / ++known->looks;
      known->offset = {std::lerp(known->offset.x_px, offset.x_px, share),
                       std::lerp(known->offset.y_px, offset.y_px, share)};
    }
  }
}

std::vector<Point> Surroundings::neighbours(int roi_px) const {
  std::vector<Point> offsets;
  for (const Other& other : others_) {
    // What was seen less often was passing by, or was where two sets of rings cross.
    if (3 * other.looks >= looks_ && distance_px(other.offset) < kFurthestNeighbour * roi_px)
      offsets.push_back(other.offset);
  }
  std::ranges::sort(offsets, {}, [](Point offset) { return distance_px(offset); });
  offsets.resize(std::min<std::size_t>(offsets.size(), kMaxNeighbours));
  return offsets;
}

}  // namespace beadloop::calibrating
