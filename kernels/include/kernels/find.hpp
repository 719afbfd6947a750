#pragma once

#include <vector>

#include "core/filter.hpp"
#include "core/image.hpp"
#include "core/position.hpp"

namespace beadloop {

struct FoundBeads {
  /// In reading order.
  std::vector<Point> beads;
  /// How many more were seen too close to the image's edge to track.
  int at_edge = 0;
};

/// The strong, radially symmetric objects of a field whose rings fit regions of about `roi_px`.
FoundBeads find_beads(const ImageView& image, int roi_px);

/// The same in the image as it is after some filters. `roi_px` counts filtered pixels, and the beads are on
/// the sensor.
FoundBeads find_beads(const ImageView& image, int roi_px, const FilterChain& filters);

}  // namespace beadloop
