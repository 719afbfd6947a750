// A tethered bead moves along z during its own stack, and an image that is learnt at the logged heights takes
// some of that motion for its scale.
#pragma once

#include <Eigen/Core>
#include <optional>
#include <span>

#include "calibrate/sighting.hpp"

namespace beadloop::calibrating {

/// Heights are in intervals of the grid.
struct Wobble {
  /// The RMS of the bead's own motion.
  double size = 0;
  /// As in BeadModel.
  double scale_error = 0;
  /// How far the model's image of each height lies above that height, as a spline on the grid. It is absent
  /// if the bead kept still, or if its motion cannot be told from an uneven focus.
  std::optional<Eigen::VectorXd> shifts;
};

/// Rings change at a pace that is smooth in z, so the ripples in the model's pace show where it is stretched.
/// The sightings must have been fitted with this model.
Wobble find_wobble(const BeadModel& model, std::span<const Sighting> sightings, const SplineGrid& grid,
                   int roi_px);

}  // namespace beadloop::calibrating
