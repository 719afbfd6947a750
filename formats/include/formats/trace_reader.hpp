#pragma once

#include <functional>

#include "core/physical.hpp"
#include "formats/trace.hpp"

namespace beadloop {

/// One bead in one frame. What is unknown or not valid is NaN.
struct TraceRow {
  std::int64_t frame;
  std::uint32_t bead;
  double time_s;
  Triple um;
  /// Of x and y.
  std::array<double, 2> sigma_um;
  double exposure_s;
  /// The value of the one that was asked for.
  double channel;
  bool reference;
  double angle_rad;
  double sigma_angle_rad;
};

/// Goes through a CSV trace or a recording. The scales serve where a trace has only frames or pixels. Throws
/// InputError, naming the file. It warns of what a recording has lost.
void read_trace(const Path& path, const TraceScales& scales, const std::string& channel,
                const std::function<void(const TraceRow&)>& use,
                const std::function<void(const std::string&)>& warn);

}  // namespace beadloop
