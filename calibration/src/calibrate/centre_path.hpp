// How the centre of a bead's rings moves with z while the bead does not.
#pragma once

#include <span>
#include <vector>

#include "core/calibration.hpp"

namespace beadloop::calibrating {

/// As BeadModel::centre_px, from the model's shape alone. Rings that are brighter on one side pull a fit
/// towards it by an amount that changes with z, but they stay concentric about the bead. `angular` is as
/// Layer::angular_terms() gives it.
std::vector<float> ring_centres(const BeadModel& model, std::span<const float> angular,
                                const SplineGrid& grid, int roi_px);

/// The model's centre_px at `z`, in intervals.
Point centre_at(const BeadModel& model, const SplineGrid& grid, double z);

/// Adds to each model's centre_px the part of its path that follows z and is neither drift nor the bead's own
/// wandering, and sets its drift_px.
/// A path has a point for each of the heights `z`, with NaN where the bead was not seen, or is empty.
void add_lean(std::span<BeadModel> models, std::span<const std::vector<Point>> paths,
              std::span<const double> z, const SplineGrid& grid);

}  // namespace beadloop::calibrating
