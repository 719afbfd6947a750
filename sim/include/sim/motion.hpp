#pragma once

#include <random>
#include <vector>

#include "sim/scene.hpp"

namespace beadloop::sim {

/// Tethered beads, frame after frame: Brownian motion about their anchors, while z also sweeps slowly up and
/// down the calibrated range. A lost bead is Place::absent() in every frame.
class Motion {
 public:
  explicit Motion(const Scene& scene);
  std::vector<Place> next();

 private:
  const Scene* scene_;
  std::mt19937_64 random_;
  std::vector<double> phases_;
  std::int64_t frame_ = 0;
  /// In standard deviations.
  std::vector<Place> offsets_;
};

/// The height of each frame of the scene's focus stack.
std::vector<double> stack_heights(const Settings& settings);

/// The beads in one frame of that stack. The magnet pulls hard, so they barely move.
std::vector<Place> stack_places(const Scene& scene, std::int64_t frame, double z_um);

inline constexpr int kTurnFrames = 72;

/// The same for a film of one whole turn, in the middle of the stack's range.
std::vector<Place> turn_places(const Scene& scene, std::int64_t frame);

}  // namespace beadloop::sim
