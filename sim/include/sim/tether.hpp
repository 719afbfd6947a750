// What force and twist do to a tether.
#pragma once

#include <cstdint>

namespace beadloop::sim {

enum class TetherKind : std::uint8_t {
  /// One molecule that holds twist.
  coilable,
  /// One that swivels.
  nicked,
  /// Two side by side, which wind round each other.
  doubled
};

struct Tether {
  TetherKind kind = TetherKind::coilable;
  double contour_um = 0;
  double persistence_um = 0;
  double kt_pn_um = 0;

  /// How it is at some force and number of turns.
  struct State {
    /// The part of its contour that can still extend.
    double free_um;
    double torque_pn_um;
  };
  [[nodiscard]] State under(double force_pn, double turns) const;

  [[nodiscard]] int molecules() const { return kind == TetherKind::doubled ? 2 : 1; }
};

}  // namespace beadloop::sim
