#include <algorithm>
#include <set>
#include <utility>

#include "formats/trace_reader.hpp"

namespace beadloop {

RecordedTrace::RecordedTrace(const Path& path, const ProgressFn& progress) : recording(path) {
  name = path;
  const RecordingReader::SoFar& all = recording.so_far();
  // The host's clock is brought to the trace's at the frame that follows a value.
  const auto take_changes = [&] {
    for (const auto& [channel, samples] : all.channels) {
      auto& changes = outline.changes[channel];
      for (const auto& [time_ns, value] : std::span(samples).subspan(changes.size()))
        changes.push_back({recording.time_s(time_ns), value});
    }
  };
  std::set<std::uint32_t> beads;
  std::set<const Calibration*> calibrations;
  for (std::size_t setups = 0; recording.next(); progress(recording.share_read())) {
    take_changes();
    if (std::exchange(setups, all.setups.size()) == all.setups.size()) continue;
    const RunSetup& setup = recording.setup();
    calibrations.insert(setup.calibration.get());
    for (const TrackedBead& bead : setup.beads) {
      beads.insert(bead.id);
      outline.is_corrected |=
          bead.reference || bead.zero_um != 0 || setup.axial_scale != 1 || calibrations.size() > 1;
    }
  }
  take_changes();
  for (const auto& [channel, samples] : all.channels) {
    outline.channels.push_back(channel);
    auto& changes = outline.changes[channel];
    const std::vector<std::size_t> order = ChannelHistory::order_of(samples);
    std::vector<std::array<double, 2>> sorted(order.size());
    std::ranges::transform(order, sorted.begin(), [&](std::size_t i) { return changes[i]; });
    changes = std::move(sorted);
    histories_.emplace_back(samples);
  }
  outline.frames = all.frames;
  outline.beads.assign(beads.begin(), beads.end());
  outline.notes = all.notes;
  outline.settings = all.setups;
  outline.losses = all.losses();
  outline.has_angles = all.has_angles;
  outline.ended = all.ended;
  recording.rewind();
}

TraceFrame& RecordedTrace::frame_of(const Message& message) {
  frame_.report = message.report;
  frame_.time_s = recording.time_s();
  frame_.settings_index = recording.so_far().setups.size() - 1;
  frame_.fill(recording.setup(), message.positions, message.report.drift);
  frame_.channels.clear();
  for (const ChannelHistory& history : histories_)
    frame_.channels.push_back(history.at(message.report.complete_ns));
  return frame_;
}

TraceFrame* RecordedTrace::next() {
  const std::optional<Message> message = recording.next();
  return message ? &frame_of(*message) : nullptr;
}

}  // namespace beadloop
