// Finding beads by their roundness, which is the energy that rings around a place explain. Where the rings of
// two beads cross, the gradients point at neither. But the pixels are a sum, so each still explains its part.
#pragma once

#include <optional>
#include <vector>

#include "core/image.hpp"
#include "core/position.hpp"

namespace beadloop::calibrating {

struct RoundObject {
  Point centre;
  /// Of its rings, in a unit that the objects of one frame share.
  float strength = 0;
};

/// How far out the rings count when a bead is sought in a frame.
int judged_radius_px(int roi_px);

/// The roundest place within `reach_px` of `around`, by the rings within `radius_px`. Those of a bead at
/// `other` are first taken out.
Point roundest_place(const ImageView& frame, Point around, double reach_px, int radius_px,
                     std::optional<Point> other = {});

/// All objects within `reach_px` of `around` that are over `apart_px` from each other.
std::vector<RoundObject> round_objects(const ImageView& frame, Point around, double reach_px, int radius_px,
                                       double apart_px);

}  // namespace beadloop::calibrating
