#pragma once

#include <span>

#include "calibrate/sighting.hpp"
#include "core/calibration.hpp"

namespace beadloop::calibrating {

/// Sets a finished model's usable range and its warnings, or its failure if it cannot tell z.
void diagnose(BeadModel& model, std::span<const Sighting> sightings, const SplineGrid& grid, int roi_px,
              float grain);

}  // namespace beadloop::calibrating
