// One frame of a stack against the model that is being learnt.
#pragma once

#include <span>

#include "calibrate/layer.hpp"
#include "calibrate/sighting.hpp"

namespace beadloop::calibrating {

/// All that a frame is compared with.
struct StackModel {
  /// The bead's, and then its neighbours'.
  std::span<const Layer> layers;
  /// As SensorFit has it, or null if it is flat, and the pixel in its middle.
  const Plane* pattern;
  Point home;
  /// As in BeadModel.
  float level, noise_gain, noise_offset;
};

/// In the frame's crop, and at the stack's light.
struct Residual {
  /// `block_weights` is for the sighting's region, or empty.
  Residual(const StackModel& model, const Sighting& sighting, const Plane& block_weights);

  Plane intensity;  ///< the model's
  Plane weight;
  Plane residual;  ///< 0 where the weight is
};

Plane pixels_of(const Crop& crop);

inline Point in_crop(Point place, const Crop& crop) {
  return {place.x_px - crop.left, place.y_px - crop.top};
}

/// Shifts values from a crop onto the knots of a layer with this side. What the crop does not cover is 0,
/// which for a residual leaves the model as it is.
Plane in_grid_of(std::size_t layer, const Sighting& sighting, const Plane& values, int side);

/// 1 at the knots of the bead's grid that have a residual in every frame, and 0 elsewhere.
Plane always_covered(std::span<const Sighting> sightings, int side);

}  // namespace beadloop::calibrating
