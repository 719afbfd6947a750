#include "control/routes.hpp"

#include "control/body.hpp"
#include "control/views.hpp"

namespace beadloop {
namespace {

using nlohmann::json;

struct Call {
  Experiment& experiment;
  const std::string& camera;
  Clock& clock;
  json body;
  /// For a route that ends in a number.
  std::uint32_t id;
};

Experiment::Ids ids_in(const Body& body) {
  Experiment::Ids ids;
  for (const json& id : body.list("beads")) ids.push_back(Body::number_of(id, "beads", 0U, kLastBeadId));
  return ids;
}

json add_beads(Call& call) {
  const Body body(call.body, {"beads"});
  std::vector<Point> places;
  for (const json& item : body.list("beads")) {
    const Body place(item, {"x_px", "y_px"});
    places.push_back({place.number("x_px", -1e6, 1e6), place.number("y_px", -1e6, 1e6)});
  }
  return {{"added", call.experiment.add_beads(places)}};
}

json zero(Call& call) {
  const Body body(call.body, {"beads", "frames", "z_um"});
  if (body.has("beads") && ids_in(body).empty())
    throw InputError("'beads' is empty; leave it out to zero all");
  return {{"zeroed", call.experiment.zero(body.has("beads") ? ids_in(body) : Experiment::Ids(),
                                          body.number<int>("frames", 1, 1'000'000, 100),
                                          body.number<double>("z_um", -1e6, 1e6, 0))}};
}

json add_consumer(Call& call) {
  const Body body(call.body, {"address", "beads", "max_fps", "max_bytes", "interface", "ttl"});
  ConsumerSettings settings;
  settings.to.address = body.text("address");
  settings.to.interface = body.text("interface", settings.to.interface);
  settings.to.ttl = body.number<int>("ttl", 0, 255, settings.to.ttl);
  settings.max_bytes =
      body.number<int>("max_bytes", kLeastDatagramBytes, BEADLOOP_MAX_DATAGRAM_BYTES, settings.max_bytes);
  settings.max_fps = body.number<double>("max_fps", kLeastFps, kMostFps, settings.max_fps);
  if (body.has("beads")) settings.beads = ids_in(body);
  return {{"consumer", call.experiment.add_consumer(settings)}};
}

json start_recording(Call& call) {
  const Body body(call.body, {"name", "pixels"});
  return recording_view(*call.experiment.start_recording(body.text("name", "run"), body.flag("pixels")));
}

json set_channels(Call& call) {
  if (!call.body.is_object()) throw InputError("expected a JSON object, with a number for each channel");
  std::map<std::string, double> values;
  for (const auto& item : call.body.items())
    values[item.key()] = Body::number_of(item.value(), item.key(), -1e300, 1e300);
  call.experiment.set_channels(values);
  return json::object();
}

json add_plane(Call& call) {
  const Body body(call.body, {"z_um", "frames"});
  call.experiment.add_plane(body.number("z_um", -1e6, 1e6), body.number<int>("frames", 1, 1000, 10));
  return {{"stack_frames", call.experiment.stack_frames()}};
}

struct Route {
  std::string_view method;
  /// One that ends in a slash is followed by a number.
  std::string_view path;
  json (*answer)(Call&);
};

constexpr std::array kRoutes{
    Route{"GET", "/api/status",
          [](Call& c) { return status_view(c.experiment, c.camera, c.clock.now_ns()); }},
    Route{"GET", "/api/beads", [](Call& c) { return json{{"beads", beads_view(c.experiment.session())}}; }},
    Route{"POST", "/api/beads", add_beads},
    Route{"POST", "/api/beads/find", [](Call& c) { return json{{"added", c.experiment.find_beads()}}; }},
    Route{"DELETE", "/api/beads/", [](Call& c) { return c.experiment.remove_bead(c.id), json::object(); }},
    Route{"PUT", "/api/references",
          [](Call& c) { return c.experiment.set_references(ids_in({c.body, {"beads"}})), json::object(); }},
    Route{"POST", "/api/zero", zero},
    Route{"GET", "/api/consumers",
          [](Call& c) { return json{{"consumers", consumers_view(*c.experiment.session().state())}}; }},
    Route{"POST", "/api/consumers", add_consumer},
    Route{"DELETE", "/api/consumers/",
          [](Call& c) { return c.experiment.remove_consumer(static_cast<int>(c.id)), json::object(); }},
    Route{"POST", "/api/recording", start_recording},
    Route{"DELETE", "/api/recording", [](Call& c) { return recording_view(*c.experiment.stop_recording()); }},
    Route{"POST", "/api/channels", set_channels},
    Route{"POST", "/api/stack", add_plane},
    Route{"DELETE", "/api/stack", [](Call& c) { return c.experiment.discard_planes(), json::object(); }},
    Route{"POST", "/api/calibration", [](Call& c) {
            return calibration_view(
                c.experiment.calibrate(Body(c.body, {"name"}).text("name", "calibration")));
          }}};

json parsed(const std::string& text) {
  // Copying a deeply nested value would overflow the stack.
  const auto shallow = [](int depth, json::parse_event_t, json&) {
    return depth < 8 ? true : throw InputError("the body is nested too deeply");
  };
  try {
    return text.empty() ? json::object() : json::parse(text, shallow);
  } catch (const json::exception& error) {
    throw InputError("the body is not JSON: {}", error.what());
  }
}

}  // namespace

Response Response::error(int status, const std::string& cause) {
  return {status, text_of({{"error", cause}}) + '\n'};
}

HttpServer::Handler routes_for(Experiment& experiment, Feed& feed) {
  return [&experiment, &clock = feed.clock(),
          camera = feed.camera().description()](const Request& request) -> Response {
    const std::size_t digits = request.path.size() - (request.path.find_last_not_of("0123456789") + 1);
    const std::string path = request.path.substr(0, request.path.size() - (digits < 10 ? digits : 0));
    std::vector<std::string_view> methods;
    for (const Route& route : kRoutes) {
      if (route.path != path || path.ends_with('/') != (digits > 0)) continue;
      if (methods.emplace_back(route.method) != request.method) continue;
      try {
        Call call{experiment, camera, clock, parsed(request.body),
                  static_cast<std::uint32_t>(std::strtoul(&request.path[path.size()], nullptr, 10))};
        return {200, text_of(route.answer(call)) + '\n'};
      } catch (const std::exception& error) {
        return Response::error(dynamic_cast<const InputError*>(&error) != nullptr ? 400 : 503, error.what());
      }
    }
    if (methods.empty()) return Response::error(404, "there is no route " + request.path);
    return Response::error(405, fmt::format("{} takes {}", request.path, fmt::join(methods, " or ")));
  };
}

}  // namespace beadloop
