#pragma once

#include "formats/trace_reader.hpp"

namespace beadloop {

std::unique_ptr<TraceReader> open_csv_trace(const Path& path, const TraceScales& scales);
std::unique_ptr<TraceReader> open_hdf5_trace(const Path& path, const TraceScales& scales);

/// Fills in the time and the positions in micrometres where they are unknown.
void apply_scales(TraceFrame& frame, const TraceScales& scales);

}  // namespace beadloop
