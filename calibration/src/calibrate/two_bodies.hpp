// A bead with a marker or a lump, seen as two round bodies. That tells its own centre from the place to which
// the second body pulls a round fit, and which changes with z.
#pragma once

#include <optional>
#include <span>

#include "calibrate/sighting.hpp"

namespace beadloop::calibrating {

struct TwoBodies {
  /// From the bead's centre to the other's.
  Point arm;
  /// The share of what one round body leaves beyond the noise that the second explains.
  double explained = 0;
  /// The same as a share of the whole image's energy.
  double share = 0;
  /// The bead's, in one frame of the stack.
  std::size_t frame = 0;
  Point centre;
};

/// The two that best explain the middle of a stack, if there are two. The bead is the nearer to its `listed`
/// place. `z` has each frame's height.
std::optional<TwoBodies> find_two_bodies(std::span<const Crop> crops, std::span<const double> z, Point listed,
                                         const SplineGrid& grid, int roi_px);

/// The bead's centre in every frame.
std::vector<Point> centres_of(const TwoBodies& bodies, std::span<const Crop> crops, const SplineGrid& grid,
                              int roi_px);

/// The second body's part in each plane of a learnt image.
Planes second_body_in(const Planes& samples, Point arm, const SplineGrid& grid);

}  // namespace beadloop::calibrating
