// What each analysis puts on its page.
#pragma once

#include "formats/page.hpp"
#include "measuring.hpp"

namespace beadloop::analysing {

/// What was dropped or lost, the notes and the channels.
void add_overview(Page& page, const SampleStore& store, const TraceOutline& outline);

void add_bead(Page& page, Analysis analysis, const MeasuredBead& bead, const SampleStore& store,
              const TraceOutline& outline, const AnalysisJob& job);

}  // namespace beadloop::analysing
