#pragma once

#include <span>

#include "calibrate/sighting.hpp"
#include "core/calibration.hpp"

namespace beadloop::kernels {

/// Tracks the stack with a first, radial model, and sets the model's residual. If that is more than noise, it
/// learns the model again from the pixels that the tracker trusts, with angular terms and a backdrop where
/// they help. The sightings are left as the finished model sees them.
void refine(BeadModel& model, std::span<Sighting> sightings, Point home, const SplineGrid& grid, float grain);

}  // namespace beadloop::kernels
