#pragma once

#include <optional>
#include <span>

#include "core/camera.hpp"
#include "core/physical.hpp"
#include "formats/atomic_file.hpp"

namespace beadloop {

/// What turns frames into seconds and pixels into micrometres. Each adds its columns to a trace.
struct TraceScales {
  std::optional<double> fps;
  std::optional<double> pixel_um;

  static void declare(auto& s, auto&& visit) {
    visit(kFpsSetting.meaning_here("The frame rate, which gives time_s where that is not known"), s.fps);
    visit(kPixelSetting.meaning_here("Pixel size in the sample, which likewise gives x_um and y_um"),
          s.pixel_um);
  }
};

/// The columns that a trace has only if they are known: time_s, x_um and y_um, and the angle.
struct TraceColumns {
  bool timed = false;
  bool scaled = false;
  bool angles = false;
};

inline constexpr std::string_view kAngleColumns = ",angle_rad,sigma_angle_rad";
void append_angle(fmt::memory_buffer& row, const Position& position);

/// Writes a trace as CSV, a row for each frame and bead.
class TraceWriter {
 public:
  /// Each of the method's `parameters` gets a column, named with `fit_` in front.
  TraceWriter(AtomicFile& file, TraceColumns columns, std::span<const std::string> parameters = {});
  /// `parameters` is [bead][parameter].
  void add(std::int64_t frame, double time_s, const RunSetup& setup, std::span<const Position> positions,
           const Drift& drift, std::span<const float> parameters = {});

 private:
  AtomicFile* file_;
  TraceColumns columns_;
  fmt::memory_buffer rows_;
};

}  // namespace beadloop
