#include "host/protocol_file.hpp"
#include "http/rig_views.hpp"
#include "http/route.hpp"
#include "http/views.hpp"

namespace beadloop {
namespace {

using nlohmann::json;

struct SweepBody {
  SweepRequest sweep;
  CalibrationRequest calibration;

  static void declare(auto& s, auto&& visit) {
    for_each_setting(s.sweep, visit);
    for_each_setting(s.calibration, visit);
  }
};

struct ProtocolBody {
  std::string name;
  std::optional<std::string> text;

  static void declare(auto& s, auto&& visit) {
    visit({"name", "The name of a protocol that the run knows, or what to call the one in text"}, s.name);
    visit({"text", "The protocol itself, in TOML"}, s.text);
  }
};

Protocol protocol_in(const Call& call, const ProtocolBody& body) {
  if (body.text) return parse_protocol(body.name.empty() ? "unnamed" : body.name, *body.text);
  const std::map<std::string, std::string> known = known_protocols(call.experiment.folder());
  std::string names;
  for (const auto& [name, text] : known) {
    if (name == body.name) return parse_protocol(name, text);
    names += ' ' + name;
  }
  throw InputError("give a protocol's 'text', or the 'name' of one of{}", names);
}

json move_axes(Call& call) {
  call.experiment.rig().move(numbers_in(call.body), call.received);
  return axes_view(call.experiment.rig());
}

json home_axis(Call& call, const std::string& axis) {
  call.experiment.rig().home(axis, call.received);
  return axes_view(call.experiment.rig());
}

json run_sweep(Call& call, const SweepBody& body) {
  return calibration_view(call.experiment.sweep(body.sweep, body.calibration, call.received));
}

json lock_focus(Call& call, const FocusLockRequest& asked) {
  call.experiment.focus_lock().lock_focus(asked, call.received);
  return regulator_view(call.experiment.focus_lock().status());
}

json start_clamp(Call& call, const ClampRequest& asked) {
  call.experiment.clamp().clamp(asked, call.received);
  return regulator_view(call.experiment.clamp().status());
}

json start_protocol(Call& call, const ProtocolBody& body) {
  call.experiment.protocol().start(protocol_in(call, body), call.received);
  return protocol_view(call.experiment.protocol().status());
}

json pause_protocol(Call& call, bool paused) {
  call.experiment.protocol().pause(paused);
  return protocol_view(call.experiment.protocol().status());
}

json stop_protocol(Call& call) {
  call.experiment.protocol().stop();
  return protocol_view(call.experiment.protocol().status());
}

}  // namespace

Routes rig_routes() {
  return {
      route("GET axes", "Each axis's position, by its name.",
            [](Call& c) { return axes_view(c.experiment.rig()); }),
      route(
          "PUT axes",
          R"(Moves axes together, and answers with their positions when all have arrived. The body has a target for each name or role, as in `{"magnet": 3.5}`. If one target is beyond its limits, nothing moves.)",
          move_axes),
      route_needing<std::string>("POST home",
                                 "Sends an axis to its reference mark, if its `may_home` allows that.",
                                 {"axis", "The name or role of the axis"}, home_axis),
      route("POST stop",
            "Stops every axis, and ends any sweep, lock and protocol. Tracking goes on. A request that was "
            "waiting for a move gets status 409.",
            [](Call& c) { c.experiment.stop(); }),
      route_taking<SweepBody>("POST sweep",
                              "Takes a focus stack by moving the focus through a range and back. It then "
                              "calibrates and answers as `POST calibration` does.",
                              run_sweep),
      route_taking<FocusLockRequest>(
          "PUT focus_lock",
          "Starts the focus lock, which keeps the references at the height that they now have.", lock_focus),
      route("DELETE focus_lock", "Ends the focus lock, and leaves the axis where it is.",
            [](Call& c) { c.experiment.focus_lock().release(); }),
      route_taking<ClampRequest>("PUT clamp",
                                 "Starts the extension clamp, which moves the magnet to keep one bead at "
                                 "`z_um`. The magnet must be between `min` and `max` already.",
                                 start_clamp),
      route("DELETE clamp", "Ends the clamp, and leaves the axis where it is.",
            [](Call& c) { c.experiment.clamp().release(); }),
      route("GET protocols", "`protocols` has the text of each protocol that the run knows by name.",
            [](Call& c) { return json{{"protocols", known_protocols(c.experiment.folder())}}; }),
      route_taking<ProtocolBody>("POST protocol/check",
                                 "Checks a protocol, and moves nothing. The answer has its `duration_s`, its "
                                 "number of `steps`, and the range of the targets of each of its `axes`.",
                                 [](Call& c, const ProtocolBody& body) {
                                   return plan_view(plan_protocol(protocol_in(c, body), c.experiment));
                                 }),
      route_taking<ProtocolBody>("POST protocol", "Checks a protocol, starts it, and answers at once.",
                                 start_protocol),
      route_needing<bool>("PUT protocol",
                          "Pauses the protocol, or lets it go on. A wait or a ramp halts where it is, and "
                          "any other step is finished first.",
                          {"paused", "True pauses it, and false lets it go on"}, pause_protocol),
      route("DELETE protocol",
            "Ends the protocol, and stops its axes. The focus lock goes on, which it does not after `POST "
            "stop`.",
            stop_protocol)};
}

}  // namespace beadloop
