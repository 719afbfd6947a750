#include "control/routes.hpp"

#include <sstream>

#include "control/body.hpp"
#include "control/page.hpp"
#include "control/views.hpp"

namespace beadloop {
namespace {

using nlohmann::json;

struct Call {
  Experiment& experiment;
  const History& history;
  const std::string& camera;
  const std::string& query;
  json body;
  /// For a route that ends in a number.
  std::uint32_t id;
};

/// The numbers of ?KEY=NUMBER&..., as if they were a body.
Body query_of(const Call& call, std::initializer_list<std::string_view> keys) {
  json object = json::object();
  std::istringstream items(call.query.substr(call.query.empty() ? 0 : 1));
  for (std::string key, value; std::getline(items, key, '=') && std::getline(items, value, '&');) {
    char* end = nullptr;
    const double number = std::strtod(value.c_str(), &end);
    object[key] = value.empty() || *end != '\0' ? NAN : number;
  }
  return {object, keys};
}

/// A table of numbers in NumPy's .npy format.
Response npy(std::string_view type, std::size_t rows, std::size_t columns,
             std::span<const std::byte> values) {
  // The header is padded to 128 bytes, of which 118 follow its length.
  std::string bytes("\x93NUMPY\1\0\x76\0", 10);
  bytes += fmt::format("{:117}\n", fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}, {})}}",
                                               type, rows, columns));
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size());
  return {200, std::move(bytes), "application/octet-stream"};
}

Response image(Call& call) {
  const Body query = query_of(call, {"left", "top", "width", "height", "step"});
  const ImageFormat whole = call.experiment.feed().format();
  Window window{query.number<int>("left", 0, whole.width - 1, 0),
                query.number<int>("top", 0, whole.height - 1, 0)};
  window.width = query.number<int>("width", 1, whole.width - window.left, whole.width - window.left);
  window.height = query.number<int>("height", 1, whole.height - window.top, whole.height - window.top);
  window.step = query.number<int>("step", 1, 1024, 1);
  const Image picture = call.experiment.session().glance(window);
  return npy(std::array{"|u1", "<u2", "<f4"}[static_cast<int>(whole.type)], window.rows(), window.columns(),
             {picture.view().data, picture.view().format.bytes()});
}

std::vector<History::Row> recent_rows(const Call& call) {
  std::ignore = call.experiment.session().state()->setup.index_of(call.id);
  return call.history.of(call.id, query_of(call, {"first_frame"}).number<double>("first_frame", 0, 1e19, 0));
}

Response trace(Call& call) {
  const std::vector<History::Row> rows = recent_rows(call);
  return npy("<f8", rows.size(), sizeof(History::Row) / sizeof(double), std::as_bytes(std::span(rows)));
}

json set_camera(Call& call) {
  if (!call.body.is_object() || call.body.size() != 1)
    throw InputError("expected a JSON object, with one setting and its number");
  const auto item = call.body.begin();
  call.experiment.turn(item.key(), Body::number_of(item.value(), item.key(), -1e18, 1e18));
  return camera_view(call.experiment.feed().knobs());
}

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
  /// For a route whose answer is not JSON.
  Response (*respond)(Call&) = nullptr;
};

constexpr std::array kRoutes{
    Route{"GET", "/api/status",
          [](Call& c) { return status_view(c.experiment, c.camera, c.experiment.feed().clock().now_ns()); }},
    Route{"GET", "/api/image", nullptr, image},
    Route{"GET", "/api/camera", [](Call& c) { return camera_view(c.experiment.feed().knobs()); }},
    Route{"PUT", "/api/camera", set_camera},
    Route{"GET", "/api/trace/", nullptr, trace},
    Route{"GET", "/api/allan/", [](Call& c) { return allan_view(recent_rows(c)); }},
    Route{"GET", "/api/table/",
          [](Call& c) { return table_view(c.experiment.session().state()->setup, c.id); }},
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

HttpServer::Handler routes_for(Experiment& experiment, const History& history) {
  return [&experiment, &history,
          camera = experiment.feed().camera().description()](const Request& request) -> Response {
    if (std::optional<Response> file = page_file(request.path); file && request.method == "GET") return *file;
    const std::size_t digits = request.path.size() - (request.path.find_last_not_of("0123456789") + 1);
    const std::string path = request.path.substr(0, request.path.size() - (digits < 10 ? digits : 0));
    std::vector<std::string_view> methods;
    for (const Route& route : kRoutes) {
      if (route.path != path || path.ends_with('/') != (digits > 0)) continue;
      if (methods.emplace_back(route.method) != request.method) continue;
      try {
        Call call{experiment,
                  history,
                  camera,
                  request.query,
                  parsed(request.body),
                  static_cast<std::uint32_t>(std::strtoul(&request.path[path.size()], nullptr, 10))};
        return route.answer == nullptr ? route.respond(call)
                                       : Response{200, text_of(route.answer(call)) + '\n'};
      } catch (const std::exception& error) {
        return Response::error(dynamic_cast<const InputError*>(&error) != nullptr ? 400 : 503, error.what());
      }
    }
    if (methods.empty()) return Response::error(404, "there is no route " + request.path);
    return Response::error(405, fmt::format("{} takes {}", request.path, fmt::join(methods, " or ")));
  };
}

}  // namespace beadloop
