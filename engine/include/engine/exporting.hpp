#pragma once

#include "engine/output.hpp"
#include "engine/trace_source.hpp"

namespace beadloop {

struct ExportJob {
  TraceSource trace;
  /// hdf5, csv, qtrk or calibration. By default that of the name.
  std::string format;
  std::string out;
  /// A table of fits to forces, and the channel that they were fitted against. They give each row a force.
  std::string forces;
  std::string by;
};
void export_trace(const ExportJob& job, const FrontEnd& user);

/// Whether a trace of this name is written as HDF5.
bool is_hdf5_name(const Path& path);

}  // namespace beadloop
