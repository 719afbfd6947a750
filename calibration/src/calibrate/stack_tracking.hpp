// Running the tracker's own fit on the frames of a stack.
#pragma once

#include <span>

#include "calibrate/sighting.hpp"
#include "core/calibration.hpp"

namespace beadloop::calibrating {

/// Fits each sighting from where it was, and updates it. `home` is a whole pixel. Returns the median of each
/// block's weight over the frames.
Plane track_stack(std::span<Sighting> sightings, const BeadModel& model, const SplineGrid& grid, int roi_px,
                  float grain, Point home);

}  // namespace beadloop::calibrating
