#include "formats/exports.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <set>
#include <utility>

#include "hdf5_file.hpp"

namespace beadloop {
namespace {

constexpr std::string_view kCsvColumns =
    "frame,bead,x_px,y_px,z_um,sigma_x_px,sigma_y_px,sigma_z_um,misfit,valid,status,time_s,x_um,y_um,sigma_x_"
    "um,"
    "sigma_y_um,raw_z_um,reference,exposure_s";

void for_each_frame(RecordingReader& recording, const ProgressFn& progress, const auto& use) {
  while (const std::optional<Message> frame = recording.next()) {
    progress(recording.share_read());
    use(*frame);
  }
}

/// A bead that is not there in this frame has a status of 0.
struct Row {
  Position raw{.status = 0};
  Physical at{.status = 0};

  Row(const RunSetup& setup, const Message& frame, std::uint32_t id) {
    if (const std::optional<std::size_t> index = setup.find(id)) {
      raw = frame.positions[*index];
      at = physical(setup, *index, raw, frame.report.drift);
    }
  }
};

/// Datasets with a row for each frame, written a block at a time.
template <class T>
class Columns {
 public:
  Columns(Hdf5File& file, std::vector<const char*> names, const Hdf5File::Shape& shape)
      : file_(&file),
        names_(std::move(names)),
        blocks_(names_.size()),
        width_(shape.size() > 1 ? shape[1] : 1) {
    for (const char* name : names_) file.declare_dataset<T>(name, shape, rows_at_once());
  }

  void add(std::initializer_list<T> values) {
    for (std::size_t i = 0; i < blocks_.size(); ++i) blocks_[i].push_back(values.begin()[i]);
    if (blocks_[0].size() == rows_at_once() * width_) flush();
  }

  void flush() {
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      file_->set_rows(names_[i], first_row_, blocks_[i]);
      blocks_[i].clear();
    }
    first_row_ += rows_at_once();
  }

 private:
  [[nodiscard]] hsize_t rows_at_once() const { return 65'536 / std::max<hsize_t>(width_, 1); }

  Hdf5File* file_;
  std::vector<const char*> names_;
  std::vector<std::vector<T>> blocks_;
  hsize_t width_;
  hsize_t first_row_ = 0;
};

}  // namespace

bool is_trace_column(std::string_view name) {
  return fmt::format(",{},", kCsvColumns).find(fmt::format(",{},", name)) != std::string::npos;
}

Contents::Contents(RecordingReader& recording, const ProgressFn& progress) {
  std::set<std::uint32_t> ids;
  for (std::size_t setups = 0; recording.next(); progress(recording.share_read())) {
    if (std::exchange(setups, recording.so_far().setups.size()) == recording.so_far().setups.size()) continue;
    for (const TrackedBead& bead : recording.setup().beads) ids.insert(bead.id);
  }
  beads.assign(ids.begin(), ids.end());
  all = recording.so_far();
  recording.rewind();
}

void export_csv(RecordingReader& recording, const Contents& contents, AtomicFile& file,
                const ProgressFn& progress) {
  file.write(kCsvColumns);
  for (const auto& channel : contents.all.channels) file.print(",{}", channel.first);
  file.write("\n");
  fmt::memory_buffer rows;
  for_each_frame(recording, progress, [&](const Message& frame) {
    const RunSetup& setup = recording.setup();
    const auto& channels = recording.so_far().channels;
    std::string shared = fmt::format("{:.9g}", setup.exposure_s > 0 ? setup.exposure_s : kUnknown);
    for (const auto& channel : contents.all.channels) {
      const auto samples = channels.find(channel.first);
      shared += fmt::format(",{}", samples == channels.end() ? kUnknown : samples->second.back().value);
    }
    rows.clear();
    for (const TrackedBead& bead : setup.beads) {
      const auto [raw, at] = Row(setup, frame, bead.id);
      fmt::format_to(fmt::appender(rows),
                     FMT_COMPILE("{},{},{:.6f},{:.6f},{:.7f},{:.4g},{:.4g},{:.4g},{:.4g},{:d},{},{:.9f},{:."
                                 "7f},{:.7f},{:.4g},{:.4g},{:.7f},{:d},{}\n"),
                     frame.report.frame, bead.id, raw.x_px, raw.y_px, at.um[2], raw.sigma_x_px,
                     raw.sigma_y_px, at.sigma_um[2], raw.misfit, at.valid(), at.status, recording.time_s(),
                     at.um[0], at.um[1], at.sigma_um[0], at.sigma_um[1], raw.z_um, bead.reference, shared);
    }
    file.write({rows.data(), rows.size()});
  });
}

void export_qtrk(RecordingReader& recording, const Contents& contents, AtomicFile& file,
                 const ProgressFn& progress) {
  for_each_frame(recording, progress, [&](const Message& frame) {
    file.print("{}\t{:.9f}\t", frame.report.frame, recording.time_s());
    for (const std::uint32_t id : contents.beads) {
      const Triple um = Row(recording.setup(), frame, id).at.um;
      file.print("{:.7f}\t{:.7f}\t{:.7f}\t", um[0], um[1], um[2]);
    }
    file.write("\n");
  });
}

void export_hdf5(RecordingReader& recording, const Contents& contents, AtomicFile& file,
                 const ProgressFn& progress) {
  Hdf5File out = Hdf5File::create(file.temporary_path());
  out.set_text("format", "beadloop trace");
  out.set_attribute("version", 1);
  const Hdf5File::Shape frames{static_cast<hsize_t>(contents.all.frames)};
  const Hdf5File::Shape table{frames[0], contents.beads.size()};
  out.set_dataset("bead", {table[1]}, contents.beads);
  std::size_t longest = 0;
  for (const std::string& setup : contents.all.setups) longest = std::max(longest, setup.size());
  out.set_strings("settings", contents.all.setups, longest + 1);

  Columns<std::int64_t> counts(
      out, {"frame", "camera_time_ns", "complete_ns", "dropped", "broken", "unrecorded", "settings_index"},
      frames);
  Columns<double> times(out, {"time_s"}, frames);
  Columns<double> places(out, {"x_um", "y_um", "z_um", "x_px", "y_px", "raw_z_um"}, table);
  Columns<float> errors(out, {"sigma_x_um", "sigma_y_um", "sigma_z_um", "misfit"}, table);
  Columns<std::uint32_t> states(out, {"status"}, table);
  // The host's clock is brought to the trace's at the frame that follows a value.
  std::map<std::string, std::vector<double>> channels;
  const auto add_channels = [&] {
    for (const auto& [name, samples] : recording.so_far().channels) {
      std::vector<double>& rows = channels[name];
      for (const auto& [time_ns, value] : std::span(samples).subspan(rows.size() / 2))
        rows.insert(
            rows.end(),
            {recording.time_s() + 1e-9 * static_cast<double>(time_ns - recording.so_far().last.complete_ns),
             value});
    }
  };
  for_each_frame(recording, progress, [&](const Message& frame) {
    const Report& r = frame.report;
    const auto count = [](std::uint64_t value) { return static_cast<std::int64_t>(value); };
    counts.add({count(r.frame), r.camera_time_ns, r.complete_ns, count(r.dropped), count(r.broken),
                count(r.missed), std::ssize(recording.so_far().setups) - 1});
    times.add({recording.time_s()});
    for (const std::uint32_t id : contents.beads) {
      const auto [raw, at] = Row(recording.setup(), frame, id);
      places.add({at.um[0], at.um[1], at.um[2], raw.x_px, raw.y_px, raw.z_um});
      errors.add({at.sigma_um[0], at.sigma_um[1], at.sigma_um[2], raw.misfit});
      states.add({at.status});
    }
    add_channels();
  });
  counts.flush(), times.flush(), places.flush(), errors.flush(), states.flush();
  add_channels();
  for (const auto& [name, rows] : channels) {
    const std::string dataset = "channels/" + name;
    out.declare_dataset<double>(dataset.c_str(), {rows.size() / 2, 2}, 32'768);
    out.set_rows(dataset.c_str(), 0, rows);
  }
  out.flush();
}

}  // namespace beadloop
