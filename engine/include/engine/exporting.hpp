#pragma once

#include "engine/front_end.hpp"

namespace beadloop {

struct ExportJob {
  std::string recording;
  /// hdf5, csv, qtrk or calibration. By default that of the name.
  std::string format;
  std::string out;
};
void export_recording(const ExportJob& job, const FrontEnd& user);

}  // namespace beadloop
