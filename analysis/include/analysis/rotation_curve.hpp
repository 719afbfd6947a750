// Extension against turns, and what it tells of a tether.
#pragma once

#include <cstdint>
#include <span>

namespace beadloop {

struct RotationPoint {
  double turns = 0;
  double extension_um = 0;
  double sigma_um = 0;
};

enum class TetherKind : std::uint8_t { unknown, coilable, nicked, doubled };

/// "unknown", "coilable", "nicked" or "double".
const char* name_of(TetherKind kind);

/// The points are at one force, by rising turns. The kind is unknown until they reach far enough for a
/// coilable tether to buckle.
TetherKind kind_of(std::span<const RotationPoint> curve);

}  // namespace beadloop
