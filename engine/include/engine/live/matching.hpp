#pragma once

#include "engine/live/run_state.hpp"

namespace beadloop {

/// Makes a calibration from another time the newest. Each of its beads gives its model to the tracked bead at
/// its place, allowing for a shift of the whole field, or else is added, unless the user has removed it or it
/// is out of view. Returns the numbers that they now have. Throws InputError if it does not suit the run.
RunState::Ids adopt_calibration(RunState& state, const std::shared_ptr<const Calibration>& calibration);

}  // namespace beadloop
