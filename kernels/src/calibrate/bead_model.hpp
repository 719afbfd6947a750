#pragma once

#include <span>
#include <vector>

#include "calibrate/sighting.hpp"
#include "core/calibration.hpp"

namespace beadloop::kernels {

struct LearntBead {
  BeadModel model;
  /// Its mean position in the stack.
  Point home;
  /// How far the rings' centre was from there in each frame, or NaN.
  std::vector<Point> path;
};

/// `z` is each crop's height in intervals of the grid, and `grain` is as in Job.
LearntBead learn_bead(std::span<const Crop> crops, std::span<const double> z, const SplineGrid& grid,
                      float grain);

}  // namespace beadloop::kernels
