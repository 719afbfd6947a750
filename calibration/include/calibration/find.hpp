#pragma once

#include <vector>

#include "core/filter.hpp"
#include "core/found_bead.hpp"
#include "core/image.hpp"

namespace beadloop {

struct FoundBeads {
  /// In reading order.
  std::vector<FoundBead> beads;
  /// How many more were seen too close to the image's edge to track.
  int at_edge = 0;

  [[nodiscard]] std::vector<Point> places() const { return {beads.begin(), beads.end()}; }
};

/// The strong, radially symmetric objects of a field whose rings fit regions of about `roi_px`.
FoundBeads find_beads(const ImageView& image, int roi_px);

/// The same in the image as it is after some filters. `roi_px` counts filtered pixels, and the beads are on
/// the sensor.
FoundBeads find_beads(const ImageView& image, int roi_px, const FilterChain& filters);

/// The region size, in filtered pixels, that holds nearly all of a typical bead's rings. Throws InputError if
/// the image is too small for any.
int suggest_roi(const ImageView& image, const FilterChain& filters = {});

}  // namespace beadloop
