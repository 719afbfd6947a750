// A trace as the arrays of docs/formats.md.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "formats/settings_log.hpp"

namespace beadloop {

/// How many frames of so many beads make a block.
inline std::size_t rows_at_once(std::size_t width) {
  return std::max<std::size_t>(65'536 / std::max<std::size_t>(width, 1), 1);
}

inline std::vector<std::string> count_arrays() {
  return {"frame", "camera_time_ns", "complete_ns", "dropped", "broken", "unrecorded", "settings_index"};
}

inline std::vector<std::string> place_arrays(const TraceOutline& outline) {
  std::vector<std::string> names{"x_um", "y_um", "z_um", "x_px", "y_px", "raw_z_um"};
  if (outline.has_angles) names.emplace_back("angle_rad");
  return names;
}

inline std::vector<std::string> error_arrays(const TraceOutline& outline) {
  std::vector<std::string> names{"sigma_x_um", "sigma_y_um", "sigma_z_um", "misfit"};
  if (outline.has_angles) names.emplace_back("sigma_angle_rad");
  return names;
}

/// Datasets with a row for each frame, written a block at a time.
template <class T, class Sink>
class Columns {
 public:
  Columns(Sink& file, std::vector<std::string> names, const typename Sink::Shape& shape)
      : file_(&file),
        names_(std::move(names)),
        blocks_(names_.size()),
        width_(shape.size() > 1 ? shape[1] : 1) {
    for (const std::string& name : names_)
      file.template declare_dataset<T>(name.c_str(), shape, rows_at_once(width_));
  }

  /// Values beyond the last column are passed over.
  void add(std::span<const T> values) {
    for (std::size_t i = 0; i < blocks_.size(); ++i) blocks_[i].push_back(values[i]);
    if (!blocks_.empty() && blocks_[0].size() == rows_at_once(width_) * width_) flush();
  }

  void flush() {
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      file_->set_rows(names_[i].c_str(), first_row_, blocks_[i]);
      blocks_[i].clear();
    }
    first_row_ += rows_at_once(width_);
  }

 private:
  Sink* file_;
  std::vector<std::string> names_;
  std::vector<std::vector<T>> blocks_;
  std::size_t width_;
  std::size_t first_row_ = 0;
};

/// The sink takes them as an Hdf5File does. It and the outline, which must be complete, must outlive this.
template <class Sink>
class TraceArrays {
 public:
  TraceArrays(Sink& out, const TraceOutline& outline)
      : out_(&out),
        outline_(&outline),
        frames_{static_cast<Length>(outline.frames.value_or(0))},
        table_{frames_[0], static_cast<Length>(outline.beads.size())},
        counts_(out, count_arrays(), frames_),
        times_(out, {"time_s"}, frames_),
        places_(out, place_arrays(outline), table_),
        errors_(out, error_arrays(outline), table_),
        states_(out, {"status"}, table_),
        parameters_(out, outline.parameters, table_),
        settings_(outline.settings) {}

  void add(const TraceFrame& frame) {
    const Report& r = frame.report;
    const auto count = [](std::uint64_t value) { return static_cast<std::int64_t>(value); };
    counts_.add(std::array{count(r.frame), r.camera_time_ns, r.complete_ns, count(r.dropped), count(r.broken),
                           count(r.missed), count(settings_.add(frame))});
    times_.add(std::array{frame.time_s});
    for (std::size_t i = 0; i < frame.rows.size(); ++i) row_of_[frame.rows[i].bead] = i;
    const std::vector<float> none(outline_->parameters.size(), kUnknown);
    for (const std::uint32_t bead : outline_->beads) {
      const std::size_t i = row_of_[bead];
      const bool is_there = i < frame.rows.size() && frame.rows[i].bead == bead;
      const TraceRow row = is_there ? frame.rows[i] : TraceRow();
      const auto& [um, sigma_um, status] = row.at;
      places_.add(
          std::array{um[0], um[1], um[2], row.raw.x_px, row.raw.y_px, row.raw.z_um, row.raw.angle_rad});
      errors_.add(std::array{sigma_um[0], sigma_um[1], sigma_um[2], row.raw.misfit, row.raw.sigma_angle_rad});
      states_.add(std::array{status});
      parameters_.add(is_there ? std::span(frame.parameters).subspan(i * none.size()) : none);
    }
  }

  /// Returns the texts of the settings.
  const std::vector<std::string>& finish() {
    counts_.flush(), times_.flush(), places_.flush(), errors_.flush(), states_.flush(), parameters_.flush();
    for (const auto& [name, changes] : outline_->changes) {
      std::vector<double> rows;
      for (const auto& change : changes) rows.insert(rows.end(), change.begin(), change.end());
      const std::string dataset = "channels/" + name;
      out_->template declare_dataset<double>(dataset.c_str(), {static_cast<Length>(changes.size()), 2},
                                             rows_at_once(2));
      out_->set_rows(dataset.c_str(), 0, rows);
    }
    return settings_.texts();
  }

 private:
  using Length = typename Sink::Shape::value_type;

  Sink* out_;
  const TraceOutline* outline_;
  typename Sink::Shape frames_;
  typename Sink::Shape table_;
  Columns<std::int64_t, Sink> counts_;
  Columns<double, Sink> times_;
  Columns<double, Sink> places_;
  Columns<float, Sink> errors_;
  Columns<std::uint32_t, Sink> states_;
  Columns<float, Sink> parameters_;
  SettingsLog settings_;
  /// Where each bead was last seen among a frame's rows.
  std::unordered_map<std::uint32_t, std::size_t> row_of_;
};

}  // namespace beadloop
