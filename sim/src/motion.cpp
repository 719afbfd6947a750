#include "sim/motion.hpp"

#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_01.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

namespace beadloop::sim {
namespace {

constexpr double kSweepFrames = 1000;
constexpr double kSweepShare = 0.9;
constexpr double kStackWanderPx = 0.4;

// Boost's distributions give the same numbers on every standard library.
double normal(std::mt19937_64& random) {
  return boost::normal_distribution<>()(random);
}

}  // namespace

Motion::Motion(const Scene& scene) : scene_(&scene), random_(scene.settings().seed) {
  for (std::size_t i = 0; i < scene.anchors().size(); ++i) {
    phases_.push_back(boost::uniform_01<>()(random_));
    offsets_.push_back({normal(random_), normal(random_), normal(random_)});
  }
}

std::vector<Place> Motion::next() {
  const Settings& s = scene_->settings();
  const double kick = std::sqrt(1 - s.memory * s.memory);
  const double middle_um = std::midpoint(s.z_min_um, s.z_max_um);
  const double swing_um = kSweepShare * (s.z_max_um - middle_um);
  std::vector<Place> places;
  for (std::size_t i = 0; i < offsets_.size(); ++i) {
    Place& offset = offsets_[i];
    for (double* axis : {&offset.x_px, &offset.y_px, &offset.z_um})
      *axis = s.memory * *axis + kick * normal(random_);
    if (s.wander_rad > 0) offset.angle_rad = s.memory * offset.angle_rad + kick * normal(random_);
    phases_[i] += 1 / kSweepFrames;
    const double z = swing_um * std::sin(2 * std::numbers::pi * phases_[i]) + s.wander_z_um * offset.z_um;
    const Point& anchor = scene_->anchors()[i];
    // Folding keeps z inside the swing without piling beads up at its ends.
    const double folded =
        swing_um * 2 / std::numbers::pi * std::asin(std::sin(z / swing_um * std::numbers::pi / 2));
    places.push_back(
        {anchor.x_px + s.wander_px * offset.x_px, anchor.y_px + s.wander_px * offset.y_px, middle_um + folded,
         kTurnRad * s.turns_per_frame * static_cast<double>(frame_) + s.wander_rad * offset.angle_rad});
    if (scene_->layout().lost[i]) places.back() = Place::absent();
  }
  ++frame_;
  return places;
}

std::vector<double> stack_heights(const Settings& settings) {
  const auto steps =
      static_cast<int>(std::lround((settings.z_max_um - settings.z_min_um) / settings.z_step_um));
  std::vector<double> heights;
  for (int plane = 0; plane <= steps; ++plane) {
    heights.insert(heights.end(), settings.frames_per_plane,
                   std::lerp(settings.z_min_um, settings.z_max_um, 1.0 * plane / steps));
  }
  return heights;
}

std::vector<Place> stack_places(const Scene& scene, std::int64_t frame, double z_um) {
  std::seed_seq seeds{static_cast<std::int64_t>(scene.settings().seed), frame};
  std::mt19937_64 random(seeds);
  std::vector<Place> places;
  for (const Point& anchor : scene.anchors()) {
    places.push_back(
        {anchor.x_px + kStackWanderPx * normal(random), anchor.y_px + kStackWanderPx * normal(random), z_um});
  }
  return places;
}

std::vector<Place> turn_places(const Scene& scene, std::int64_t frame) {
  // A frame with a negative number wanders unlike any of the stack.
  std::vector<Place> places =
      stack_places(scene, -1 - frame, std::midpoint(scene.settings().z_min_um, scene.settings().z_max_um));
  for (Place& place : places) place.angle_rad = kTurnRad * static_cast<double>(frame) / kTurnFrames;
  return places;
}

}  // namespace beadloop::sim
