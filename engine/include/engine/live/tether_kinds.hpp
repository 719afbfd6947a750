#pragma once

#include "analysis/rotation_curve.hpp"
#include "engine/live/timeline.hpp"
#include "engine/rig/rig.hpp"

namespace beadloop {

/// The first bin and the end of the stretch in which the magnet rests and the turns range most widely. A bin
/// may lack a reading, as the first ones do before a stage has answered, and `magnet` may have no bins.
std::pair<std::size_t, std::size_t> widest_stretch(const std::vector<Timeline::Cell>& turns,
                                                   const std::vector<Timeline::Cell>& magnet, double leeway);

/// One bead's heights against the turns of the same bins, with a point for each half turn.
std::vector<RotationPoint> live_curve(std::span<const Timeline::Cell> turns,
                                      std::span<const Timeline::Cell> heights);

/// What each bead's rotation curve says, since the start of the recording. The curve is the widest that was
/// taken with the magnet at rest. It is empty without a turns axis. Thread-safe.
std::map<std::uint32_t, TetherKind> tether_kinds(const Timeline& timeline, const RunSetup& setup, Rig& rig);

}  // namespace beadloop
