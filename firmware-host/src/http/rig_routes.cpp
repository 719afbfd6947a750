#include "host/protocol_file.hpp"
#include "http/call.hpp"
#include "http/rig_views.hpp"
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
    visit({"name", "One of the known protocols, or what to call the text"}, s.name);
    visit({"text", "The protocol itself, in TOML"}, s.text);
  }
};

Protocol protocol_in(const Call& call) {
  const auto body = settings_from<ProtocolBody>(call.body);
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

json home_axis(Call& call) {
  call.experiment.rig().home(only_setting<std::string>(call.body, {"axis", "Its name or role"}),
                             call.received);
  return axes_view(call.experiment.rig());
}

json run_sweep(Call& call) {
  const auto body = settings_from<SweepBody>(call.body);
  return calibration_view(call.experiment.sweep(body.sweep, body.calibration, call.received));
}

json lock_focus(Call& call) {
  call.experiment.focus_lock().lock_focus(settings_from<FocusLockRequest>(call.body), call.received);
  return regulator_view(call.experiment.focus_lock().status());
}

json start_clamp(Call& call) {
  call.experiment.clamp().clamp(settings_from<ClampRequest>(call.body), call.received);
  return regulator_view(call.experiment.clamp().status());
}

json start_protocol(Call& call) {
  call.experiment.protocol().start(protocol_in(call), call.received);
  return protocol_view(call.experiment.protocol().status());
}

json pause_protocol(Call& call) {
  call.experiment.protocol().pause(only_setting<bool>(call.body, {"paused", "False lets it go on"}));
  return protocol_view(call.experiment.protocol().status());
}

json stop_protocol(Call& call) {
  call.experiment.protocol().stop();
  return protocol_view(call.experiment.protocol().status());
}

constexpr std::array kRigRoutes{
    Route{"GET", "/api/axes", [](Call& c) { return axes_view(c.experiment.rig()); }},
    Route{"PUT", "/api/axes", move_axes},
    Route{"POST", "/api/home", home_axis},
    Route{"POST", "/api/stop", [](Call& c) { return c.experiment.stop(), done(); }},
    Route{"POST", "/api/sweep", run_sweep},
    Route{"PUT", "/api/focus_lock", lock_focus},
    Route{"DELETE", "/api/focus_lock", [](Call& c) { return c.experiment.focus_lock().release(), done(); }},
    Route{"PUT", "/api/clamp", start_clamp},
    Route{"DELETE", "/api/clamp", [](Call& c) { return c.experiment.clamp().release(), done(); }},
    Route{"GET", "/api/protocols",
          [](Call& c) { return json{{"protocols", known_protocols(c.experiment.folder())}}; }},
    Route{"POST", "/api/protocol/check",
          [](Call& c) { return plan_view(plan_protocol(protocol_in(c), c.experiment)); }},
    Route{"POST", "/api/protocol", start_protocol},
    Route{"PUT", "/api/protocol", pause_protocol},
    Route{"DELETE", "/api/protocol", stop_protocol}};

}  // namespace

std::span<const Route> rig_routes() {
  return kRigRoutes;
}

}  // namespace beadloop
