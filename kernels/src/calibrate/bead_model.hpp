#pragma once

#include <span>
#include <vector>

#include "core/calibration.hpp"
#include "core/image.hpp"

namespace beadloop::kernels {

/// One bead's region in one frame of a stack.
struct Crop {
  Image pixels;
  Point corner;  ///< of the region, in the frame
  Point centre;  ///< of the bead, roughly, in the region
};

struct LearntBead {
  BeadModel model;
  /// Its mean position in the stack.
  Point home;
};

/// `z` is each crop's height in intervals of the grid.
LearntBead learn_bead(std::span<const Crop> crops, std::span<const double> z, const SplineGrid& grid);

}  // namespace beadloop::kernels
