// The rows that a bead adds to each table. docs/force.md, docs/analysis.md and docs/rotation.md have the
// columns.
#pragma once

#include "measuring.hpp"

namespace beadloop::analysing {

// `by` names the channel that splits the trace, or is empty.

ResultTable forces_table(const MeasuredBead& bead, const std::string& by);
ResultTable laws_table(const MeasuredBead& bead);
ResultTable allan_table(const MeasuredBead& bead);
ResultTable rotation_table(const MeasuredBead& bead, const std::string& by);
ResultTable dwells_table(const MeasuredBead& bead, const std::string& by);
ResultTable hopping_table(const MeasuredBead& bead, const std::string& by);

}  // namespace beadloop::analysing
