#pragma once

#include <span>

#include "algorithm/types.h"
#include "core/calibration.hpp"
#include "core/method.hpp"

namespace beadloop::kernels {

/// Where a method samples regions of this size. Throws InputError if its settings leave too few radii.
Arms arms_for(const Method& method, int roi_px);

/// One for each radius, then zeros up to the pitch.
std::vector<float> radial_weights(const Method& method, const Arms& arms);

/// What sampling a bead's rings would give at `intervals` + 1 even heights, as [radius][BL_HEIGHTS_PITCH].
/// Each profile has a weighted mean of 0 and energy of 1.
void tabulate_rings(const SplineGrid& grid, const BeadModel& model, const Arms& arms,
                    std::span<const float> weights, int intervals, std::span<float> profiles);

}  // namespace beadloop::kernels
