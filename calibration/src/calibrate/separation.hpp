// Telling a neighbour's image from the bead's. Each layer can explain most of the other's error, so learning
// them by turns would take many rounds. Only their motion against each other tells them apart.
#pragma once

#include <span>

#include "calibrate/mode_sums.hpp"
#include "calibrate/sighting.hpp"

namespace beadloop::calibrating {

/// What the residuals say of a layer: the amplitude of each mode, and the noise in each band.
struct Lesson {
  Planes amplitudes;
  Eigen::ArrayXf noise;
};

/// One layer's, in each frame.
std::vector<Point> origins_of(std::span<const Sighting> sightings, std::size_t layer);

/// The bead's own layer, as a neighbour's lesson needs it.
struct OwnPart {
  /// Of the same residuals as the lesson, in the bead's grid.
  ModeSums* sums;
  /// The amplitudes of what is not round in its image.
  const Planes* shape;
};

/// Keeps what the bead's layer cannot explain of a neighbour's lesson, and scales it up to the whole error.
Lesson separated(Lesson lesson, std::size_t layer, OwnPart own, std::span<const Sighting> sightings,
                 const Eigen::MatrixXf& modes_by_frame, const Spectra& spectra);

}  // namespace beadloop::calibrating
