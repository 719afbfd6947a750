#pragma once

#include <vector>

#include "core/image.hpp"
#include "core/position.hpp"

namespace beadloop::calibrating {

/// How much like a bead the image around a point is. It goes by slopes, since a shadow of dust that is far
/// from focus has as much contrast as a bead, but is smooth.
struct Appraisal {
  Point centre;
  /// The root of the summed squares of the rings' slopes, over the light there. It changes little with the
  /// magnification or with defocus.
  double strength = 0;
  /// Shares of the slopes' energy above noise: by how much more of it points at the centre than across, what
  /// round rings explain, and what their second angular order explains.
  double symmetry = 0;
  double roundness = 0;
  double ovality = 0;
  /// The first of those, in about the standard deviations that noise would give it.
  double significance = 0;
  /// The radius within which nearly all of that energy lies.
  double extent_px = 0;
};

Appraisal appraise(const std::vector<float>& pixels, const ImageFormat& format, Point centre,
                   double radius_px);

}  // namespace beadloop::calibrating
