#pragma once

#include "calibration/find.hpp"
#include "engine/sources.hpp"

namespace beadloop {

/// The beads of an image, for regions of `roi_px` on the sensor. Throws InputError if those do not fit.
FoundBeads find_in(const ImageView& image, int roi_px, const FilterChain& filters);

struct FindJob {
  MovieSource image;
  /// 0 to have one suggested.
  int roi_px = 0;
  FilterSource filters;
  std::string out;
};

/// Writes the beads of a movie's first frame to a list. Throws InputError if there are none.
void find_in_file(const FindJob& job, const FrontEnd& user);

}  // namespace beadloop
