#pragma once

#include <span>
#include <string>

#include "core/position.hpp"

namespace beadloop {

/// A tethered bead's motion across its tether, at a steady force.
struct Fluctuations {
  /// One for each frame; NaN where there is none.
  std::span<const double> um;
  double period_s = 0;
  double exposure_s = 0;
  /// The variance that the tracker's noise adds, or 0 if that is unknown.
  double noise_um2 = 0;
  /// The pendulum's mean length, and the standard error of that.
  double length_um = 0;
  double sigma_length_um = 0;
  double temperature_k = 0;
};

struct Estimate {
  double force_pn = kUnknown;
  double sigma_pn = kUnknown;
};

struct Force {
  Estimate by_spectrum;
  Estimate by_allan;
  double corner_hz = kUnknown;
  /// Why there is no force, or why it is doubtful.
  std::string warning;
};

/// Fits a bead in a harmonic well, as a camera that averages over its exposure samples it.
Force estimate_force(const Fluctuations& bead);

}  // namespace beadloop
