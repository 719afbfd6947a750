#pragma once

#include <span>
#include <vector>

#include "calibrate/learning.hpp"
#include "core/calibration.hpp"

namespace beadloop::calibrating {

struct LearntBead {
  BeadModel model;
  /// Its mean position in the stack.
  Point home;
  /// How far the rings' centre was from there in each frame, or NaN.
  std::vector<Point> path;
};

LearntBead learn_bead(std::span<const Crop> crops, const StackFacts& facts);

}  // namespace beadloop::calibrating
