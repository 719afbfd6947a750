#include "formats/trace_reader.hpp"

#include <set>

#include "hdf5_file.hpp"
#include "trace_kinds.hpp"

namespace beadloop {

void TraceReader::for_each_frame(const ProgressFn& progress, const std::function<void(TraceFrame&)>& use) {
  constexpr int kFramesPerReport = 64;
  for (std::int64_t count = 0; TraceFrame* frame = next(); ++count) {
    if (count % kFramesPerReport == 0) progress(share_read());
    use(*frame);
  }
}

void TraceReader::survey(const ProgressFn& progress) {
  if (outline.frames) return;
  const bool lacks_changes = outline.changes.empty();
  std::int64_t frames = 0;
  std::uint64_t last = 0;
  std::set<std::uint32_t> beads;
  for_each_frame(progress, [&](const TraceFrame& frame) {
    if (frames++ > 0 && frame.report.frame <= last)
      throw InputError("{}: frame {} comes after frame {}; sort its rows by frame", name, frame.report.frame,
                       last);
    last = frame.report.frame;
    for (const TraceRow& row : frame.rows) beads.insert(row.bead);
    for (std::size_t i = 0; i < outline.channels.size() && lacks_changes; ++i) {
      auto& changes = outline.changes[outline.channels[i]];
      const double before = changes.empty() ? kUnknown : changes.back()[1];
      if (before != frame.channels[i] && !(std::isnan(before) && std::isnan(frame.channels[i])))
        changes.push_back({frame.time_s, frame.channels[i]});
    }
  });
  rewind();
  outline.frames = frames;
  if (outline.beads.empty()) outline.beads.assign(beads.begin(), beads.end());
}

void apply_scales(TraceFrame& frame, const TraceScales& scales) {
  if (std::isnan(frame.time_s))
    frame.time_s = static_cast<double>(frame.report.frame) / scales.fps.value_or(kUnknown);
  if (std::isnan(frame.pixel_um)) frame.pixel_um = scales.pixel_um.value_or(kUnknown);
  for (TraceRow& row : frame.rows) {
    for (const auto& [axis, px, sigma_px] :
         {std::tuple(0, row.raw.x_px, row.raw.sigma_x_px), {1, row.raw.y_px, row.raw.sigma_y_px}}) {
      if (std::isnan(row.at.um[axis]) && row.at.valid()) row.at.um[axis] = px * frame.pixel_um;
      const double pixel_um = std::isnan(frame.pixel_um) ? row.at.um[axis] / px : frame.pixel_um;
      if (std::isnan(row.at.sigma_um[axis]) && row.at.valid())
        row.at.sigma_um[axis] = static_cast<float>(sigma_px * pixel_um);
    }
  }
}

std::unique_ptr<TraceReader> open_trace(const Path& path, const TraceScales& scales,
                                        const ProgressFn& progress) {
  if (is_recording(path)) return std::make_unique<RecordedTrace>(path, progress);
  return about_file(
      path, [&] { return (Hdf5File::is_one(path) ? open_hdf5_trace : open_csv_trace)(path, scales); });
}

}  // namespace beadloop
