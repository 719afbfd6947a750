#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/calibration.hpp"

namespace beadloop {

/// What to tell of one bead, besides what its model holds.
struct BeadSummary {
  double lowest_um = 0;  ///< of the usable range
  double highest_um = 0;
  /// Expected standard errors in that range.
  double typical_xy_px = 0;
  double typical_z_um = 0;
  double worst_z_um = 0;
};

/// How well its angle is known, or that it has none.
std::string about_angle(const BeadModel& model);

/// A web page that needs no other file, with a row for each bead. `summaries` has one for each too. They are
/// numbered from 0, unless they are given `names`.
std::string report_page(const Calibration& calibration, std::span<const BeadSummary> summaries,
                        std::span<const std::string> names = {});

}  // namespace beadloop
