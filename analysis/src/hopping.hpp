#pragma once

#include "analysis/steps.hpp"

namespace beadloop {

/// The likeliest course of a bead that hops between two levels.
struct TwoStates {
  /// They take turns, and have no levels yet.
  std::vector<Dwell> dwells;
  /// The chances of a hop from one frame to the next. They count the visits that are too brief to be seen.
  double up = 0;
  double down = 0;
  /// In how many frames the bead follows a hop.
  double relaxation = 0;
};

/// Nothing unless two levels explain the heights much better than one.
std::optional<TwoStates> fit_two_states(std::span<const double> z_um);

}  // namespace beadloop
