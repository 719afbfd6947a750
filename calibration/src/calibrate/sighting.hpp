#pragma once

#include <cmath>
#include <vector>

#include "core/image.hpp"
#include "core/position.hpp"
#include "kernel_names.hpp"
#include "templates/planes.hpp"

namespace beadloop::calibrating {

/// The pixels around one bead in one frame of a stack: a square that covers its learnt image.
struct Crop {
  Image pixels;
  int left = 0;  ///< in the frame
  int top = 0;
  /// Roughly where the bead is, and then each of its neighbours, in the frame.
  std::vector<Point> centres;
  /// Where the bead's gradients pass closest to.
  Point gradient_centre;
};

/// Where a learnt image lies in one frame: the place of its middle knot in the frame, and its height in
/// intervals of the grid.
struct Pose {
  Point origin;
  double z = 0;
};

/// A frame in which the bead was seen, and how the tracker last fitted it.
struct Sighting {
  const Crop* crop = nullptr;
  std::size_t frame = 0;
  double z = 0;  ///< as logged, in intervals of the grid
  /// The bead's, and then each neighbour's.
  std::vector<Pose> poses;
  /// A pixel is black + light * intensity. In this form they outlast a change of the model.
  float black = 0;
  float light = 1;
  /// The light's slopes, from this place in the crop.
  float tilt_x = 0;
  float tilt_y = 0;
  Point tilt_origin;
  /// The weights of the blocks of the region, and its first pixel in the crop. Empty if they are all 1.
  Plane weights;
  int region_left = 0;
  int region_top = 0;
  Result result{};
  float variance = 0;  ///< of the residual, in the units of BeadModel::residual

  /// Its weight in a mean over the frames near a height.
  [[nodiscard]] double nearness_to(double height) const { return 1 / (1 + std::pow(z - height, 4)); }
  [[nodiscard]] bool fitted() const { return (result.status & BL_LOST) == 0; }
};

}  // namespace beadloop::calibrating
