// Steps and dwell times in a bead's height.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/estimate.hpp"

namespace beadloop {

/// A run of frames at one level.
struct Dwell {
  std::size_t first = 0;
  std::size_t end = 0;
  Estimate level_um;
};

/// Between two levels, as a hairpin does.
struct Hopping {
  Estimate step_um;
  Estimate up_per_s;
  Estimate down_per_s;
  std::size_t hops = 0;
};

struct Steps {
  std::vector<Dwell> dwells;
  std::optional<Hopping> hopping;
};

/// There is a height for each frame, and NaN where there is none. A hidden Markov model gives the dwells if
/// the bead hops between two levels, and else they lie between the changes of its mean.
Steps find_steps(std::span<const double> z_um, double period_s);

/// Of the pieces of one stretch.
Hopping joined(std::span<const Hopping> pieces);

}  // namespace beadloop
