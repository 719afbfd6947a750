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
  /// As Turning::centre_px.
  std::vector<float> gradient_centres_px;
  /// The way to its second body, if it was learnt with one.
  std::optional<Point> arm;
  /// Whether it could be told from its neighbours. If not, the model fits the stack but gives wrong heights.
  bool distinct = true;
};

/// With an `arm`, the crops' centres must be those that the two bodies give.
LearntBead learn_bead(std::span<const Crop> crops, const StackFacts& facts, std::optional<Point> arm = {});

}  // namespace beadloop::calibrating
