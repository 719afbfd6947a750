#pragma once

#include "analysis/rotation_curve.hpp"
#include "engine/live/timeline.hpp"
#include "engine/rig/rig.hpp"

namespace beadloop {

/// What each bead's rotation curve says, since the start of the recording. The curve is the widest that was
/// taken with the magnet at rest. It is empty without a turns axis. Thread-safe.
std::map<std::uint32_t, TetherKind> tether_kinds(const Timeline& timeline, const RunSetup& setup, Rig& rig);

}  // namespace beadloop
