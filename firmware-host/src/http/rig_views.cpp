#include "http/rig_views.hpp"

#include "engine/live/settings_json.hpp"

namespace beadloop {

using nlohmann::json;

namespace {

json axis_view(const Axis& axis) {
  const AxisSettings& settings = axis.settings();
  const Axis::Status status = axis.status();
  return {{"position", status.position},
          {"target", status.target},
          {"moving", status.moving},
          {"trouble", or_null(status.trouble)},
          {"held_by", or_null(status.holder)},
          {"min", settings.min()},
          {"max", settings.max()},
          {"role", or_null(settings.role)},
          {"may_home", settings.may_home}};
}

}  // namespace

json axes_view(Rig& rig) {
  json positions = json::object();
  for (const Axis& axis : rig.axes()) positions[axis.settings().name] = axis.status().position;
  return positions;
}

json regulator_view(const Regulator::Status& status) {
  constexpr std::array kStates{"off", "on", "holding still", "released"};
  return {{"state", kStates[static_cast<int>(status.state)]},
          {"why", or_null(status.why)},
          {"error_um", status.error_um},
          {"axis", or_null(status.axis)},
          {"bead", status.bead ? json(*status.bead) : json()},
          {"goal_um", status.goal_um}};
}

json plan_view(const ProtocolPlan& plan) {
  json ranges = json::object();
  for (const auto& [name, range] : plan.ranges) ranges[name] = {{"min", range.first}, {"max", range.second}};
  return {{"duration_s", plan.duration_s}, {"steps", plan.steps}, {"axes", ranges}};
}

json protocol_view(const std::optional<ProtocolRunner::Status>& status) {
  constexpr std::array kStates{"running", "paused", "done", "stopped", "failed"};
  if (!status) return {};
  json view = plan_view(status->plan);
  view.update({{"name", status->name},
               {"state", kStates[static_cast<int>(status->state)]},
               {"step", status->step},
               {"line", status->line},
               {"elapsed_s", status->elapsed_s},
               {"why", or_null(status->why)}});
  return view;
}

json rig_status_view(Experiment& experiment) {
  json axes = json::object();
  for (const Axis& axis : experiment.rig().axes()) axes[axis.settings().name] = axis_view(axis);
  const auto [plane, planes] = experiment.sweep_progress();
  return {{"axes", axes},
          {"sweep", planes > 0 ? json{{"plane", plane}, {"planes", planes}} : json()},
          {"focus_lock", regulator_view(experiment.focus_lock().status())},
          {"clamp", regulator_view(experiment.clamp().status())},
          {"protocol", protocol_view(experiment.protocol().status())}};
}

}  // namespace beadloop
