// Templates that are turned, and what they have at all angles.
#pragma once

#include "templates/planes.hpp"

namespace beadloop::kernels {

/// The disc on which a bead that turns is fitted. A stack shows no more of it at every angle.
float turning_radius_px(int roi_px);

/// The values of the spline with these coefficients, turned about the bead from +x towards +y. They are 0
/// where it does not reach.
Plane turned(const Eigen::Ref<const Plane>& coefficients, double angle_rad);

/// Its mean over all angles about a place that is given from the bead, with that place in the middle.
Plane mean_around(const SplineGrid& grid, const Eigen::Ref<const Plane>& plane, Point place);

/// For each knot, the most energy that a block near it can have at any angle. The block may be further in or
/// out by `slack_px`.
Plane envelope_of(const Plane& energies, int slack_px);

}  // namespace beadloop::kernels
