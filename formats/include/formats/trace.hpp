// A trace, frame by frame, whichever kind of file it comes from or goes to.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "core/camera.hpp"
#include "core/physical.hpp"
#include "formats/recording.hpp"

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

/// One bead in one frame. What is unknown is NaN, and a bead that is not there has a status of 0.
struct TraceRow {
  std::uint32_t bead = 0;
  Position raw{.status = 0};
  Physical at{.status = 0};
  double zero_um = 0;
  /// It changes when the bead is calibrated again.
  std::uint32_t calibration = 0;
  bool reference = false;
};

struct TraceFrame {
  /// Only a recording knows the times and the counts.
  Report report;
  double time_s = kUnknown;
  double exposure_s = kUnknown;
  double pixel_um = kUnknown;
  double axial_scale = 1;
  /// Which of TraceOutline::settings it has, if there are any.
  std::size_t settings_index = 0;
  std::vector<TraceRow> rows;
  /// A value for each of the outline's channels. A table has those for each row in turn.
  std::vector<double> channels;
  /// As [row][parameter].
  std::vector<float> parameters;

  /// Sets the scales and the rows.
  void fill(const RunSetup& setup, std::span<const Position> positions, const Drift& drift);
  [[nodiscard]] std::span<const double> channels_of(std::size_t row, std::size_t count) const {
    return std::span(channels).subspan(channels.size() == count ? 0 : row * count, count);
  }
  /// Before any zero or drift was taken off.
  [[nodiscard]] Physical in_sample(const TraceRow& row) const;
};

/// What is known of a whole trace before its frames are read.
struct TraceOutline {
  /// For a table, these three are known only after survey().
  std::optional<std::int64_t> frames;
  std::vector<std::uint32_t> beads;
  /// Each channel's time_s and value at each change.
  std::map<std::string, std::vector<std::array<double, 2>>> changes;

  std::vector<std::string> channels;
  /// The columns for what the method fits besides the position.
  std::vector<std::string> parameters;
  std::vector<Note> notes;
  /// The JSON text of each set-up.
  std::vector<std::string> settings;
  /// A sentence on each thing that is missing.
  std::vector<std::string> losses;
  bool has_angles = false;
  /// Whether a zero, a reference, an axial scale or a new calibration comes between the raw and the physical
  /// positions.
  bool is_corrected = false;
  /// False for a run that is still going or was cut off.
  bool ended = true;
};

}  // namespace beadloop
