#include "formats/trace_reader.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <cmath>

#include "csv.hpp"
#include "formats/exports.hpp"

namespace beadloop {
namespace {

using TraceRowFn = std::function<void(const TraceRow&)>;

void read_recorded(RecordingReader& recording, const std::string& channel, const TraceRowFn& use) {
  ChannelHistory history;
  if (!channel.empty()) {
    const auto channels = Contents(recording, [](double) {}).all.channels;
    if (channels.contains(channel)) history = ChannelHistory(channels.at(channel));
  }
  while (const std::optional<Message> frame = recording.next()) {
    const RunSetup& setup = recording.setup();
    const double value = history.at(frame->report.complete_ns);
    for (std::size_t i = 0; i < setup.beads.size(); ++i) {
      const Physical at = physical(setup, i, frame->positions[i], frame->report.drift);
      use({static_cast<std::int64_t>(frame->report.frame),
           setup.beads[i].id,
           recording.time_s(),
           at.um,
           {at.sigma_um[0], at.sigma_um[1]},
           setup.exposure_s > 0 ? setup.exposure_s : kUnknown,
           value,
           setup.beads[i].reference,
           frame->positions[i].angle_rad,
           frame->positions[i].sigma_angle_rad});
    }
  }
}

double known_or(double value, double otherwise) {
  return std::isnan(value) ? otherwise : value;
}

void read_table(const Path& path, const TraceScales& scales, const std::string& channel,
                const TraceRowFn& use) {
  enum : std::uint8_t {
    kFrame,
    kBead,
    kTime,
    kValid,
    kReference,
    kExposure,
    kZ,
    kUm,
    kPx = kUm + 2,
    kSigmaUm = kPx + 2,
    kSigmaPx = kSigmaUm + 2,
    kAngle = kSigmaPx + 2,
    kSigmaAngle,
    kChannel
  };
  std::vector<Column> columns{{{{"frame"}}}, {{{"bead"}}, true}};
  for (const char* name :
       {"time_s", "valid", "reference", "exposure_s", "z_um", "x_um", "y_um", "x_px", "y_px", "sigma_x_um",
        "sigma_y_um", "sigma_x_px", "sigma_y_px", "angle_rad", "sigma_angle_rad"})
    columns.push_back({{{name}}, true, true});
  if (!channel.empty()) columns.push_back({{{boost::to_lower_copy(channel)}}, false, true});
  const double pixel_um = scales.pixel_um.value_or(kUnknown);
  read_rows(read_text(path, SIZE_MAX), columns, [&](std::span<const double> v) {
    const double bead = known_or(v[kBead], 0);
    if (v[kFrame] < 0 || v[kFrame] > 1e18 || bead < 0 || bead > 4e9)
      throw InputError("frame {} of bead {} is out of range", v[kFrame], bead);
    const double time_s = known_or(v[kTime], v[kFrame] / scales.fps.value_or(kUnknown));
    if (std::isnan(time_s)) throw InputError("frame {} has no time_s; give --fps", v[kFrame]);
    TraceRow row{std::llround(v[kFrame]),
                 static_cast<std::uint32_t>(bead),
                 time_s,
                 {0, 0, v[kZ]},
                 {},
                 v[kExposure],
                 channel.empty() ? kUnknown : v[kChannel],
                 v[kReference] > 0,
                 v[kValid] == 0 ? kUnknown : v[kAngle],
                 v[kSigmaAngle]};
    for (int axis = 0; axis < 2; ++axis) {
      row.um[axis] = known_or(v[kUm + axis], v[kPx + axis] * pixel_um);
      if (v[kValid] != 0 && std::isnan(row.um[axis]) && !std::isnan(v[kPx + axis]))
        throw InputError("has only pixels; give --pixel-um");
      row.sigma_um[axis] = known_or(v[kSigmaUm + axis],
                                    v[kSigmaPx + axis] * known_or(pixel_um, v[kUm + axis] / v[kPx + axis]));
    }
    if (v[kValid] == 0) row.um.fill(kUnknown);
    use(row);
  });
}

}  // namespace

void read_trace(const Path& path, const TraceScales& scales, const std::string& channel,
                const TraceRowFn& use, const std::function<void(const std::string&)>& warn) {
  if (!is_recording(path)) return about_file(path, [&] { read_table(path, scales, channel, use); });
  RecordingReader recording(path);
  read_recorded(recording, channel, use);
  recording.tell_losses(warn);
}

}  // namespace beadloop
