#pragma once

#include <span>
#include <vector>

namespace beadloop::calibrating {

/// Each frame's height, with one mean height for all visits to a plane.
///
/// A sweep that comes back is measured at nearly the same heights, and meanwhile the focus has drifted. Taken
/// at face value, that would be an image that changes steeply within a nanometre.
std::vector<double> with_visits_joined(std::span<const double> z_um);

}  // namespace beadloop::calibrating
