// Thermal motion in a harmonic well: of a bead across its tether, or of its angle in the field.
#pragma once

#include <span>

#include "analysis/estimate.hpp"
#include "analysis/findings.hpp"

namespace beadloop {

/// How a series of values was taken.
struct Sampling {
  double start_s = 0;
  double period_s = 0;
  /// NaN if it is unknown. It is then at most the camera's own period, which is shorter if frames were
  /// skipped.
  double exposure_s = kUnknown;
  double camera_period_s = period_s;
  /// The variance that the tracker's noise adds, or 0 if that is unknown.
  double noise = 0;

  [[nodiscard]] double time_s(std::size_t index) const {
    return start_s + period_s * static_cast<double>(index);
  }
};

/// A point of a plot. What was left out of the fit has NaN for `fitted`.
struct FittedPoint {
  float x;
  float measured;
  float fitted;
};

struct Well {
  Estimate variance;
  Estimate variance_by_allan;
  double corner_hz = kUnknown;
  /// Of the strongest peak that was left out.
  double peak_hz = kUnknown;
  /// How many values were used.
  std::size_t frames = 0;
  Findings findings;
  /// The one-sided density against Hz, and the Allan deviation against seconds.
  std::vector<FittedPoint> spectrum;
  std::vector<FittedPoint> allan;
};

/// Fits the well as a camera that averages over its exposure samples it, and tests what that assumes. There
/// is a value for each frame, and NaN where there is none. Those that are left out become NaN.
Well fit_well(std::span<double> values, const Sampling& sampling);

}  // namespace beadloop
