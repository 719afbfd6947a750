#pragma once

#include "formats/calibration_report.hpp"

namespace beadloop {

/// Each bead's usable range, and the precision to expect there.
std::vector<BeadSummary> summaries_of(const Calibration& calibration);

}  // namespace beadloop
