#include "control/views.hpp"

#include <nlohmann/json.hpp>

namespace beadloop {

using nlohmann::json;

std::string text_of(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

json status_view(Experiment& experiment, const std::string& camera, std::int64_t now_ns) {
  const Session& session = experiment.session();
  const auto state = session.state();
  const RunSetup& setup = state->setup;
  const LoopStatistics& loop = session.statistics();
  const auto [frames, last] = session.monitor().progress();
  const std::uint64_t tracked = loop.tracked.get();
  const std::uint64_t dropped = loop.dropped.get();
  const std::uint64_t broken = loop.broken.get();
  return {{"version", BEADLOOP_VERSION},
          {"camera", camera},
          {"width", setup.format.width},
          {"height", setup.format.height},
          {"backend", state->backend},
          {"beads", setup.beads.size()},
          {"pixel_um", setup.pixel_um},
          {"axial_scale", setup.axial_scale},
          {"calibration_id", setup.calibration->id},
          {"stack_frames", experiment.stack_frames()},
          {"frame", frames > 0 ? json(last.frame) : json()},
          {"frame_age_s", frames > 0 ? json(1e-9 * static_cast<double>(now_ns - last.complete_ns)) : json()},
          {"captured", tracked + dropped + broken},
          {"tracked", tracked},
          {"dropped", dropped},
          {"broken", broken},
          {"unsent_datagrams", loop.unsent_datagrams.get()},
          {"latency_us",
           {{"median", loop.latency.quantile_us(0.5)},
            {"p99", loop.latency.quantile_us(0.99)},
            {"p999", loop.latency.quantile_us(0.999)}}},
          {"recording", state->recorder ? recording_view(*state->recorder) : json()},
          {"channels", experiment.channels()}};
}

json beads_view(const Session& session) {
  const auto state = session.state();
  std::map<std::uint32_t, Monitor::Bead> all_seen = session.monitor().beads();
  json beads = json::array();
  for (const TrackedBead& bead : state->setup.beads) {
    const Monitor::Bead& seen = all_seen[bead.id];
    const Point place = seen.last_valid.value_or(bead.start);
    const Physical& at = seen.physical;
    beads.push_back({{"bead", bead.id},
                     {"x_px", place.x_px},
                     {"y_px", place.y_px},
                     {"x_um", at.um[0]},
                     {"y_um", at.um[1]},
                     {"z_um", at.um[2]},
                     {"sigma_x_um", at.sigma_um[0]},
                     {"sigma_y_um", at.sigma_um[1]},
                     {"sigma_z_um", at.sigma_um[2]},
                     {"misfit", seen.raw.misfit},
                     {"valid", at.valid()},
                     {"status", at.status},
                     {"calibrated", bead.model >= 0},
                     {"reference", bead.reference},
                     {"zero_um", bead.zero_um}});
  }
  return beads;
}

json consumers_view(const Session::State& state) {
  json consumers = json::array();
  for (const std::shared_ptr<Outlet>& outlet : state.outlets) {
    const ConsumerSettings& s = outlet->settings;
    consumers.push_back({{"consumer", outlet->id},
                         {"address", s.to.address},
                         {"interface", s.to.interface},
                         {"ttl", s.to.ttl},
                         {"max_bytes", s.max_bytes},
                         {"beads", s.beads},
                         {"max_fps", s.max_fps > 0 ? json(s.max_fps) : json()}});
  }
  return consumers;
}

json recording_view(const Recorder& recorder) {
  const Recorder::Status status = recorder.status();
  return {{"file", recorder.path().filename().string()},
          {"pixels", recorder.wants_pixels()},
          {"frames", status.frames},
          {"bytes", status.bytes},
          {"unrecorded", status.missed},
          {"trouble", status.trouble.empty() ? json() : json(status.trouble)}};
}

json calibration_view(const Experiment::Calibrated& calibrated) {
  json beads = json::array();
  for (std::size_t i = 0; i < calibrated.ids.size(); ++i) {
    const BeadModel& model = calibrated.calibration->models[i];
    const BeadSummary& summary = calibrated.summaries[i];
    json& bead = beads.emplace_back(json{{"bead", calibrated.ids[i]},
                                         {"usable", model.usable()},
                                         {"warnings", model.warnings + model.failure}});
    if (model.usable())
      bead.update({{"z_min_um", summary.lowest_um},
                   {"z_max_um", summary.highest_um},
                   {"sigma_z_um", summary.typical_z_um}});
  }
  return {{"file", calibrated.file.filename().string()},
          {"calibration_id", calibrated.calibration->id},
          {"beads", beads}};
}

std::string context_of(const Config& config, const std::string& camera, const Session::State& state,
                       std::int64_t now_ns) {
  const std::chrono::nanoseconds unix_time = std::chrono::system_clock::now().time_since_epoch();
  return text_of({{"version", BEADLOOP_VERSION},
                  {"configuration", config.text},
                  {"camera", camera},
                  {"backend", state.backend},
                  {"consumers", consumers_view(state)},
                  {"monotonic_ns", now_ns},
                  {"unix_ns", unix_time.count()}});
}

}  // namespace beadloop
