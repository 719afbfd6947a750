#include "formats/exports.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/trace.hpp"
#include "formats/trace_arrays.hpp"
#include "hdf5_file.hpp"

namespace beadloop {
namespace {

constexpr std::string_view kCsvColumns =
    "frame,bead,x_px,y_px,z_um,sigma_x_px,sigma_y_px,sigma_z_um,misfit,valid,status,time_s,x_um,y_um,sigma_x_"
    "um,"
    "sigma_y_um,raw_z_um,reference,exposure_s";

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
  std::vector<ChannelHistory> channels;
  for (const auto& [name, samples] : contents.all.channels) {
    // These two names were free for channels before there were angles.
    const bool is_taken = contents.all.has_angles && (name == "angle_rad" || name == "sigma_angle_rad");
    file.print(",{}{}", is_taken ? "channel_" : "", name);
    channels.emplace_back(samples);
  }
  file.print("{}\n", contents.all.has_angles ? kAngleColumns : "");
  fmt::memory_buffer rows;
  for_each_frame(recording, progress, [&](const Message& frame) {
    const RunSetup& setup = recording.setup();
    std::string shared = fmt::format("{:.9g}", setup.exposure_s > 0 ? setup.exposure_s : kUnknown);
    for (const ChannelHistory& channel : channels)
      shared += fmt::format(",{}", channel.at(frame.report.complete_ns));
    rows.clear();
    for (const TrackedBead& bead : setup.beads) {
      const auto [raw, at] = ExportRow(setup, frame, bead.id);
      fmt::format_to(fmt::appender(rows),
                     FMT_COMPILE("{},{},{:.6f},{:.6f},{:.7f},{:.4g},{:.4g},{:.4g},{:.4g},{:d},{},{:.9f},{:."
                                 "7f},{:.7f},{:.4g},{:.4g},{:.7f},{:d},{}"),
                     frame.report.frame, bead.id, raw.x_px, raw.y_px, at.um[2], raw.sigma_x_px,
                     raw.sigma_y_px, at.sigma_um[2], raw.misfit, at.valid(), at.status, recording.time_s(),
                     at.um[0], at.um[1], at.sigma_um[0], at.sigma_um[1], raw.z_um, bead.reference, shared);
      if (contents.all.has_angles) append_angle(rows, raw);
      rows.push_back('\n');
    }
    file.write({rows.data(), rows.size()});
  });
}

void export_qtrk(RecordingReader& recording, const Contents& contents, AtomicFile& file,
                 const ProgressFn& progress) {
  for_each_frame(recording, progress, [&](const Message& frame) {
    file.print("{}\t{:.9f}\t", frame.report.frame, recording.time_s());
    for (const std::uint32_t id : contents.beads) {
      const Triple um = ExportRow(recording.setup(), frame, id).at.um;
      file.print("{:.7f}\t{:.7f}\t{:.7f}\t", um[0], um[1], um[2]);
    }
    file.write("\n");
  });
}

void export_hdf5(RecordingReader& recording, const Contents& contents, AtomicFile& file,
                 const ProgressFn& progress) try {
  Hdf5File out = Hdf5File::create(file.temporary_path());
  out.set_text("format", "beadloop trace");
  out.set_attribute("version", 1);
  out.set_dataset("bead", {contents.beads.size()}, contents.beads);
  const auto set_texts = [&](const char* name, const std::vector<std::string>& texts) {
    std::size_t longest = 0;
    for (const std::string& text : texts) longest = std::max(longest, text.size());
    out.set_strings(name, texts, longest + 1);
  };
  set_texts("settings", contents.all.setups);
  std::vector<double> note_times_s;
  std::vector<std::string> note_texts;
  for (const Note& note : contents.all.notes) {
    note_times_s.push_back(note.time_s);
    note_texts.push_back(note.text);
  }
  if (!note_texts.empty()) {
    out.set_dataset("notes/time_s", {note_times_s.size()}, note_times_s);
    set_texts("notes/text", note_texts);
  }

  write_arrays(recording, contents, out, progress);
  out.flush();
} catch (const std::system_error& error) {
  throw std::system_error(error.code(), file.target().string());
}

}  // namespace beadloop
