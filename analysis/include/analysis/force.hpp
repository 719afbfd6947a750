#pragma once

#include <optional>

#include "analysis/well.hpp"

namespace beadloop {

/// What is known of a tethered bead besides its motion.
struct Pendulum {
  double temperature_k = 297;
  /// What must be added to z to give the tether's extension.
  double z_offset_um = 0;
  std::optional<double> radius_um;
  /// By default that of water.
  std::optional<double> viscosity_mpa_s;
  /// Whether the motion is across the field, where the pendulum is longer by the radius. By default the other
  /// axis tells.
  std::optional<bool> is_across;
};

/// A tethered bead at a steady force. Each has a value for every frame, and NaN where there is none.
struct Fluctuations {
  /// Along the axis that is fitted. What is left out becomes NaN.
  std::span<double> um;
  std::span<double> z_um;
  /// Along the other axis. It may be empty.
  std::span<const double> other_um;
  Sampling sampling;
};

struct Force {
  /// In pN.
  Estimate by_spectrum;
  Estimate by_allan;
  Estimate extension_um;
  /// The fitted drag over that of a sphere of this radius at this height.
  double drag_ratio = kUnknown;
  /// It has all the findings.
  Well well;
};

Force estimate_force(const Fluctuations& bead, const Pendulum& pendulum);

/// For a stretch that was too long to be fitted in one piece. Its plots are those of the first valid piece.
Force joined(std::span<const Force> pieces);

}  // namespace beadloop
