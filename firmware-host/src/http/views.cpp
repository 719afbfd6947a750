#include "http/views.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/analysing.hpp"
#include "engine/live/settings_json.hpp"
#include "http/rig_views.hpp"

namespace beadloop {

using nlohmann::json;

json status_view(Experiment& experiment) {
  const std::int64_t now_ns = experiment.feed().clock().now_ns();
  const std::string state_trouble = experiment.state_trouble();
  const Session& session = experiment.session();
  const auto state = session.state();
  const RunSetup& setup = state->setup;
  const LoopStatistics& loop = session.statistics();
  const auto [frames, last] = session.monitor().progress();
  const std::uint64_t tracked = loop.tracked.get();
  const std::uint64_t dropped = loop.dropped.get();
  const std::uint64_t broken = loop.broken.get();
  json view{
      {"version", BEADLOOP_VERSION},
      {"camera", session.camera()},
      {"width", setup.format.width},
      {"height", setup.format.height},
      {"full_scale", setup.format.full_scale},
      {"roi_px", setup.sensor_roi_px()},
      {"may_write", experiment.folder().exists()},
      {"backend", state->backend},
      {"fault", or_null(state->fault)},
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
      {"channels", experiment.channels().values()},
      {"state_trouble", or_null(state_trouble)}};
  view.update(rig_status_view(experiment));
  return view;
}

json beads_view(const Session& session) {
  const auto state = session.state();
  const std::vector<Monitor::Bead> all_seen = session.monitor().beads(state->setup);
  json beads = json::array();
  for (std::size_t i = 0; i < all_seen.size(); ++i) {
    const TrackedBead& bead = state->setup.beads[i];
    const Monitor::Bead& seen = all_seen[i];
    const Point place = seen.last_valid.value_or(bead.start);
    const Physical& at = seen.physical;
    const MotionMeter::Summary& lately = seen.meter.summary();
    beads.push_back(
        {{"bead", bead.id},
         {"x_px", place.x_px},
         {"y_px", place.y_px},
         {"x_um", at.um[0]},
         {"y_um", at.um[1]},
         {"z_um", at.um[2]},
         {"sigma_x_um", at.sigma_um[0]},
         {"sigma_y_um", at.sigma_um[1]},
         {"sigma_z_um", at.sigma_um[2]},
         {"raw_z_um", seen.raw.z_um},
         {"has_angle", bead.has_angle()},
         {"angle_rad", seen.raw.angle_rad},
         {"sigma_angle_rad", seen.raw.sigma_angle_rad},
         {"misfit", seen.raw.misfit},
         {"valid", at.valid()},
         {"status", at.status},
         {"calibrated", bead.model >= 0},
         {"reference", bead.reference},
         {"left_out", seen.raw.standing == Standing::left_out},
         {"in_doubt", seen.raw.standing == Standing::in_doubt},
         {"zero_um", bead.zero_um},
         {"warnings", bead.calibration ? bead.calibration->models[bead.model].warnings + bead.failure() : ""},
         {"valid_share", lately.valid_share},
         {"mean_z_um", lately.mean_z_um - bead.zero_um},
         {"noise_um", lately.noise_um},
         {"stuck", lately.stuck ? json(*lately.stuck) : json()}});
  }
  return beads;
}

json camera_view(const std::vector<Knob>& knobs) {
  json settings = json::object();
  for (const Knob& knob : knobs)
    settings[knob.name] = {{"value", knob.value}, {"lowest", knob.lowest}, {"highest", knob.highest}};
  return settings;
}

json table_view(const RunSetup& setup, std::uint32_t bead) {
  const TrackedBead& own = setup.beads[setup.index_of(bead)];
  if (!own.calibration) throw InputError("bead {} has no calibration", bead);
  const BeadModel& model = own.calibration->models[own.model];
  if (!model.usable()) throw InputError("bead {} could not be calibrated: {}", bead, model.failure);
  const SplineGrid& grid = own.calibration->grid;
  json rows = json::array();
  for (int knot = 1; knot < grid.z_knots() - 1; ++knot)
    rows.push_back(std::span(model.intensity).subspan(knot * grid.radial_knots, grid.radial_knots - 2));
  return {{"z_min_um", grid.z_min_um},
          {"z_max_um", grid.z_max_um},
          {"radius_px", grid.radius_px() / scale_of(setup.calibration->filters)},
          {"warnings", model.warnings},
          {"intensity", rows}};
}

json allan_view(std::span<const History::Row> rows) {
  // A longer gap would only fill memory with missing values.
  constexpr double kMostFrames = 1 << 18;
  while (!rows.empty() && rows.back().frame - rows[0].frame >= kMostFrames) rows = rows.subspan(1);
  json list = json::array();
  if (rows.size() < 2) return {{"allan", list}};
  const double frames = rows.back().frame - rows[0].frame;
  std::array<std::vector<double>, 3> um;
  for (int axis = 0; axis < 3; ++axis) {
    um[axis].assign(static_cast<std::size_t>(frames) + 1, NAN);
    for (const History::Row& row : rows)
      um[axis][static_cast<std::size_t>(row.frame - rows[0].frame)] = row.um[axis];
  }
  const double period_s = (rows.back().time_s - rows[0].time_s) / frames;
  for (const auto& [averaged, deviation] : allan_deviations(um)) {
    list.push_back({{"tau_s", static_cast<double>(averaged) * period_s},
                    {"x_um", deviation[0]},
                    {"y_um", deviation[1]},
                    {"z_um", deviation[2]}});
  }
  return {{"allan", list}};
}

json timeline_view(const Timeline::View& view) {
  const auto series = [](const std::vector<Timeline::Cell>& cells) {
    json rows = json::array();
    for (const Timeline::Cell& cell : cells) rows.push_back({cell.min, cell.mean, cell.max});
    return rows;
  };
  json beads = json::object();
  json channels = json::object();
  for (const auto& [id, cells] : view.beads) beads[std::to_string(id)] = series(cells);
  for (const auto& [name, cells] : view.channels) channels[name] = series(cells);
  return {{"start_s", 1e-9 * static_cast<double>(view.start_ns)},
          {"bin_s", 1e-9 * static_cast<double>(view.bin_ns)},
          {"bins", view.bins},
          {"beads", beads},
          {"channels", channels}};
}

json notes_view(const std::vector<Note>& notes) {
  json list = json::array();
  for (const Note& note : notes)
    list.push_back({{"time_s", 1e-9 * static_cast<double>(note.time_ns)}, {"text", note.text}});
  return list;
}

json recording_view(const Recorder& recorder) {
  const Recorder::Status status = recorder.status();
  return {{"file", recorder.path().filename().string()},
          {"pixels", recorder.wants_pixels()},
          {"frames", status.frames},
          {"bytes", status.bytes},
          {"unrecorded", status.missed},
          {"trouble", or_null(status.trouble)}};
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
                   {"sigma_z_um", summary.typical_z_um},
                   {"sigma_angle_rad", model.has_angle() ? model.turning.sigma_rad : kUnknown},
                   {"scale_error", model.scale_error > 0 ? model.scale_error : kUnknown}});
  }
  return {{"file", calibrated.file.filename().string()},
          {"calibration_id", calibrated.calibration->id},
          {"beads", beads},
          {"left_out", calibrated.left_out}};
}

}  // namespace beadloop
