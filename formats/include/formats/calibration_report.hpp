#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/calibration.hpp"
#include "formats/atomic_file.hpp"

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

/// A web page that needs no other file, with a row for each bead. `summaries` has one for each too.
void write_report(AtomicFile& file, const Calibration& calibration, std::span<const BeadSummary> summaries);

}  // namespace beadloop
