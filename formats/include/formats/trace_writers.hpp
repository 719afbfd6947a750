#pragma once

#include "formats/atomic_file.hpp"
#include "formats/trace.hpp"

namespace beadloop {

/// The file and the outline that it is made with must outlive it. The caller commits the file once it is
/// gone.
class TraceWriter {
 public:
  TraceWriter() = default;
  virtual ~TraceWriter() = default;
  TraceWriter(const TraceWriter&) = delete;
  TraceWriter& operator=(const TraceWriter&) = delete;

  virtual void add(const TraceFrame& frame) = 0;
  virtual void finish() {}
};

/// The columns that a CSV trace may lack: time_s, x_um and y_um, and those of an export.
struct TraceColumns {
  bool timed = true;
  bool scaled = true;
  bool exported = true;
};

inline constexpr std::string_view kAngleColumns = ",angle_rad,sigma_angle_rad";

/// Whether a trace or an export has a column of this name already.
bool is_trace_column(std::string_view name);

// docs/recording.md has the formats. The last two need a complete outline.

std::unique_ptr<TraceWriter> csv_trace_writer(AtomicFile& file, const TraceOutline& outline,
                                              TraceColumns columns = {});
std::unique_ptr<TraceWriter> qtrk_trace_writer(AtomicFile& file, const TraceOutline& outline);
std::unique_ptr<TraceWriter> hdf5_trace_writer(AtomicFile& file, const TraceOutline& outline);

}  // namespace beadloop
