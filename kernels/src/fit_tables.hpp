#pragma once

#include <span>

#include "algorithm/types.h"
#include "core/calibration.hpp"

namespace beadloop::kernels {

/// Beyond this share of the way to a neighbour, its rings pull the centre of symmetry too far.
inline constexpr float kWindowPerClearance = 0.6F;

/// In standard deviations of a pixel.
inline constexpr float kSpikePerNoise = 4;

/// Fills in what the calibrated fit reads of one bead. `table` gets each term's coefficients as [z
/// knot][radial knot], with each row starting with the mirrored ones, and the backdrop, at the places that
/// `bead` already names. `guides` gets one entry for each height.
void tabulate_fit(const SplineGrid& grid, const BeadModel& model, int roi_px, Bead& bead,
                  std::span<float> table, std::span<Guide> guides);

/// The mean intensity that P is scaled by.
float level_of(const BeadModel& model);

}  // namespace beadloop::kernels
