#pragma once

#include <algorithm>

#include "formats/exports.hpp"

namespace beadloop {

void for_each_frame(RecordingReader& recording, const ProgressFn& progress, const auto& use) {
  while (const std::optional<Message> frame = recording.next()) {
    progress(recording.share_read());
    use(*frame);
  }
}

/// A bead that is not there in this frame has a status of 0.
struct ExportRow {
  Position raw{.status = 0};
  Physical at{.status = 0};

  ExportRow(const RunSetup& setup, const Message& frame, std::uint32_t id) {
    if (const std::optional<std::size_t> index = setup.find(id)) {
      raw = frame.positions[*index];
      at = physical(setup, *index, raw, frame.report.drift);
    }
  }
};

/// Datasets with a row for each frame, written a block at a time.
template <class T, class Sink>
class Columns {
 public:
  Columns(Sink& file, std::vector<const char*> names, const typename Sink::Shape& shape)
      : file_(&file),
        names_(std::move(names)),
        blocks_(names_.size()),
        width_(shape.size() > 1 ? shape[1] : 1) {
    for (const char* name : names_) file.template declare_dataset<T>(name, shape, rows_at_once());
  }

  void add(std::initializer_list<T> values) {
    for (std::size_t i = 0; i < blocks_.size(); ++i) blocks_[i].push_back(values.begin()[i]);
    if (!blocks_.empty() && blocks_[0].size() == rows_at_once() * width_) flush();
  }

  void flush() {
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      file_->set_rows(names_[i], first_row_, blocks_[i]);
      blocks_[i].clear();
    }
    first_row_ += rows_at_once();
  }

 private:
  [[nodiscard]] std::size_t rows_at_once() const { return 65'536 / std::max<std::size_t>(width_, 1); }

  Sink* file_;
  std::vector<const char*> names_;
  std::vector<std::vector<T>> blocks_;
  std::size_t width_;
  std::size_t first_row_ = 0;
};

/// The arrays of docs/recording.md, for the beads of `contents`. `out` takes them as an Hdf5File does.
template <class Sink>
void write_arrays(RecordingReader& recording, const Contents& contents, Sink& out,
                  const ProgressFn& progress) {
  using Length = typename Sink::Shape::value_type;
  const typename Sink::Shape frames{static_cast<Length>(contents.all.frames)};
  const typename Sink::Shape table{frames[0], static_cast<Length>(contents.beads.size())};
  Columns<std::int64_t, Sink> counts(
      out, {"frame", "camera_time_ns", "complete_ns", "dropped", "broken", "unrecorded", "settings_index"},
      frames);
  Columns<double, Sink> times(out, {"time_s"}, frames);
  Columns<double, Sink> places(out, {"x_um", "y_um", "z_um", "x_px", "y_px", "raw_z_um"}, table);
  Columns<float, Sink> errors(out, {"sigma_x_um", "sigma_y_um", "sigma_z_um", "misfit"}, table);
  Columns<std::uint32_t, Sink> states(out, {"status"}, table);
  using Names = std::vector<const char*>;
  const bool has_angles = contents.all.has_angles;
  Columns<double, Sink> angles(out, has_angles ? Names{"angle_rad"} : Names{}, table);
  Columns<float, Sink> angle_errors(out, has_angles ? Names{"sigma_angle_rad"} : Names{}, table);
  // The host's clock is brought to the trace's at the frame that follows a value.
  std::map<std::string, std::multimap<std::int64_t, std::array<double, 2>>> channels;
  const auto add_channels = [&] {
    for (const auto& [name, samples] : recording.so_far().channels) {
      auto& rows = channels[name];
      for (const auto& [time_ns, value] : std::span(samples).subspan(rows.size()))
        rows.emplace_hint(rows.end(), time_ns, std::array{recording.time_s(time_ns), value});
    }
  };
  for_each_frame(recording, progress, [&](const Message& frame) {
    const Report& r = frame.report;
    const auto count = [](std::uint64_t value) { return static_cast<std::int64_t>(value); };
    counts.add({count(r.frame), r.camera_time_ns, r.complete_ns, count(r.dropped), count(r.broken),
                count(r.missed), std::ssize(recording.so_far().setups) - 1});
    times.add({recording.time_s()});
    for (const std::uint32_t id : contents.beads) {
      const auto [raw, at] = ExportRow(recording.setup(), frame, id);
      places.add({at.um[0], at.um[1], at.um[2], raw.x_px, raw.y_px, raw.z_um});
      errors.add({at.sigma_um[0], at.sigma_um[1], at.sigma_um[2], raw.misfit});
      states.add({at.status});
      angles.add({raw.angle_rad});
      angle_errors.add({raw.sigma_angle_rad});
    }
    add_channels();
  });
  counts.flush(), times.flush(), places.flush(), errors.flush(), states.flush(), angles.flush(),
      angle_errors.flush();
  add_channels();
  for (const auto& [name, by_time] : channels) {
    std::vector<double> rows;
    for (const auto& row : by_time) rows.insert(rows.end(), row.second.begin(), row.second.end());
    const std::string dataset = "channels/" + name;
    out.template declare_dataset<double>(dataset.c_str(), {static_cast<Length>(rows.size() / 2), 2}, 32'768);
    out.set_rows(dataset.c_str(), 0, rows);
  }
}

}  // namespace beadloop
