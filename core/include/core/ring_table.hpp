#pragma once

#include <vector>

namespace beadloop {

/// A bead's measured radial profile at a series of heights, as other trackers store it.
struct RingTable {
  double first_radius_px = 0;
  double radius_step_px = 1;
  /// Rising or falling.
  std::vector<double> z_um;
  /// [plane][bin]: intensity over the background, less 1.
  std::vector<std::vector<double>> contrast;

  [[nodiscard]] double last_radius_px() const {
    return first_radius_px + radius_step_px * static_cast<double>(contrast[0].size() - 1);
  }
};

}  // namespace beadloop
