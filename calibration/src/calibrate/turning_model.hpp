// Learning how a bead's image changes as it turns.
#pragma once

#include <span>

#include "calibrate/bead_model.hpp"

namespace beadloop::calibrating {

/// Gives a bead an angle, if enough of its image turns with it in these frames of a film. Their first centre
/// is that of the gradients, and they must be wide enough to hold the bead's region wherever that puts it.
void learn_turning(LearntBead& bead, std::span<const Crop> film, const StackFacts& facts);

/// The same for a bead with a second body, which is taken to turn about the bead's centre.
void assume_turning(LearntBead& bead, const StackFacts& facts);

}  // namespace beadloop::calibrating
