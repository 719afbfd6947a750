#pragma once

#include <optional>
#include <span>

#include "core/position.hpp"
#include "formats/atomic_file.hpp"

namespace beadloop {

/// What turns frames into seconds and pixels into micrometres. Each adds its columns to a trace.
struct TraceScales {
  std::optional<double> fps;
  std::optional<double> pixel_um;
};

/// Writes a trace as CSV, a row for each frame and bead.
class TraceWriter {
 public:
  /// Each of the method's `parameters` gets a column, named with `fit_` in front.
  TraceWriter(AtomicFile& file, TraceScales scales, std::span<const std::string> parameters = {});
  /// `parameters` is [bead][parameter].
  void add(std::int64_t frame, std::span<const Position> positions, std::span<const float> parameters = {});

 private:
  AtomicFile* file_;
  TraceScales scales_;
  fmt::memory_buffer rows_;
};

}  // namespace beadloop
