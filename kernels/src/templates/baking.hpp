// Putting radial tables on the pixel grid, so that one fit serves round beads, imported tables and the
// calibrations of earlier format versions too.
#pragma once

#include "core/calibration.hpp"
#include "templates/planes.hpp"

namespace beadloop::kernels {

/// How many intervals along z a spline needs to follow the rings of the model's radial table.
int needed_intervals(const SplineGrid& grid, const BeadModel& model, int roi_px, int least);

/// How many intervals along z the image of a bead with this radial table needs.
int image_intervals(const SplineGrid& grid, const BeadModel& model, int roi_px);

/// The coefficients of its radial table alone, with the knots of its image, in counts and less its level.
Planes round_planes(const SplineGrid& grid, const BeadModel& model, int roi_px);

/// The model's own image, or else one made of its radial table and its angular terms.
LearntImage image_of(const SplineGrid& grid, const BeadModel& model, int roi_px);

/// The sensor's gains, with the bead in the middle of a plane of this side. They are 1 where nothing is
/// known.
Plane gains_around(const BeadModel& model, int roi_px, int side);

}  // namespace beadloop::kernels
