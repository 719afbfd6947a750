#pragma once

#include "algorithm/types.h"
#include "core/image.hpp"
#include "core/position.hpp"

namespace beadloop::kernels {

/// One bead's region in one frame of a stack.
struct Crop {
  Image pixels;
  int left = 0;  ///< in the frame
  int top = 0;
  Point centre;  ///< of the bead, roughly, in the region
};

/// A frame in which the bead was seen, and how the tracker last fitted it.
struct Sighting {
  const Crop* crop = nullptr;
  std::size_t frame = 0;
  double z = 0;  ///< as logged, in intervals of the grid
  /// With level, contrast and tilts as multiples of the model's own, so that they outlast a change of it.
  Estimate estimate{};
  Result result{};
  float variance = 0;  ///< of the residual, in the units of BeadModel::residual
  bool disturbed = false;

  [[nodiscard]] bool fitted() const { return (result.status & BL_LOST) == 0; }
};

}  // namespace beadloop::kernels
