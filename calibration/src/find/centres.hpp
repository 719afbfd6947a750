#pragma once

#include <vector>

#include "core/image.hpp"
#include "core/position.hpp"

namespace beadloop::calibrating {

/// The places that the image's slopes within `radius_px` point at, more than noise would.
std::vector<Point> centres_of_slopes(const std::vector<float>& pixels, const ImageFormat& format,
                                     double radius_px);

}  // namespace beadloop::calibrating
