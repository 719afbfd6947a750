#pragma once

#include <span>

#include "core/calibration.hpp"
#include "shared/types.h"

namespace beadloop::kernels {

/// Fills in what the calibrated fit reads of one bead. `spline` gets P's coefficients as [z knot][radial
/// knot], with each row starting with the mirrored ones, and `guides` one entry for each height.
void tabulate_fit(const SplineGrid& grid, const BeadModel& model, int roi_px, Bead& bead,
                  std::span<float> spline, std::span<Guide> guides);

}  // namespace beadloop::kernels
