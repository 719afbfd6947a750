#include "http/routes.hpp"

#include <fmt/ranges.h>

#include <sstream>

#include "engine/live/consumers_json.hpp"
#include "engine/live/tether_kinds.hpp"
#include "http/page.hpp"
#include "http/views.hpp"

namespace beadloop {
namespace {

using nlohmann::json;

struct PlaceRequest {
  std::optional<double> x_px;
  std::optional<double> y_px;

  static void declare(auto& s, auto&& visit) {
    visit({"x_px", -1e6, 1e6, "The column"}, s.x_px);
    visit({"y_px", -1e6, 1e6, "The row"}, s.y_px);
  }
};

/// A window of an image. Its far sides depend on the near ones, which are declared first and so read first.
struct WindowRequest {
  ImageFormat image;
  int left = 0;
  int top = 0;
  std::optional<int> width;
  std::optional<int> height;
  int step = 1;

  static void declare(auto& s, auto&& visit) {
    visit({"left", 0, s.image.width - 1.0, "The first column"}, s.left);
    visit({"top", 0, s.image.height - 1.0, "The first row"}, s.top);
    visit({"width", 1, 1.0 * s.image.width - s.left, "By default up to the edge"}, s.width);
    visit({"height", 1, 1.0 * s.image.height - s.top, "Likewise"}, s.height);
    visit({"step", 1, 1024, "Every how many pixels are wanted"}, s.step);
  }
};

struct RecentRequest {
  double first_frame = 0;
  int angle = 0;

  static void declare(auto& s, auto&& visit) {
    visit({"first_frame", 0, 1e19, "The oldest that is wanted"}, s.first_frame);
    visit({"angle", 0, 1, "1 adds the angle and its error to a trace"}, s.angle);
  }
};

struct TimelineRequest {
  Experiment::Ids beads;
  std::optional<double> seconds;

  static void declare(auto& s, auto&& visit) {
    visit(kBeadsSetting, s.beads);
    visit({"seconds", 1, 1e9, "How far back; by default to the start of the recording"}, s.seconds);
  }
};

/// The numbers of ?KEY=NUMBER&..., where a key that is repeated gives a list, as if they were a body.
json query_of(const Call& call) {
  json object = json::object();
  std::istringstream items(call.query.substr(call.query.empty() ? 0 : 1));
  for (std::string key, value; std::getline(items, key, '=') && std::getline(items, value, '&');) {
    char* end = nullptr;
    const double number = std::strtod(value.c_str(), &end);
    object[key].push_back(value.empty() || *end != '\0' ? NAN : number);
  }
  for (json& values : object) {
    if (values.size() == 1) values = values[0].get<double>();
  }
  return object;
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
  const ImageFormat whole = call.experiment.feed().format();
  const WindowRequest asked = settings_from(query_of(call), WindowRequest{whole});
  const Window window{asked.left, asked.top, asked.width.value_or(whole.width - asked.left),
                      asked.height.value_or(whole.height - asked.top), asked.step};
  const Image picture = call.experiment.session().glance(window);
  return npy(std::array{"|u1", "<u2", "<f4"}[static_cast<int>(whole.type)], window.rows(), window.columns(),
             {picture.view().data, picture.view().format.bytes()});
}

std::vector<History::Row> recent_rows(const Call& call) {
  std::ignore = call.experiment.session().state()->setup.index_of(call.id);
  return call.traces.history.of(call.id, settings_from<RecentRequest>(query_of(call)).first_frame);
}

Response trace(Call& call) {
  const std::vector<History::Row> rows = recent_rows(call);
  const std::size_t row_bytes = settings_from<RecentRequest>(query_of(call)).angle != 0
                                    ? sizeof(History::Row)
                                    : offsetof(History::Row, angle_rad);
  std::vector<std::byte> values;
  for (const History::Row& row : rows)
    std::ranges::copy(std::as_bytes(std::span(&row, 1)).first(row_bytes), std::back_inserter(values));
  return npy("<f8", rows.size(), row_bytes / sizeof(double), values);
}

json tethers(Call& call) {
  json kinds = json::object();
  for (const auto& [bead, kind] :
       tether_kinds(call.traces.timeline, call.experiment.session().state()->setup, call.experiment.rig()))
    kinds[std::to_string(bead)] = name_of(kind);
  return {{"tethers", kinds}};
}

json set_camera(Call& call) {
  const std::map<std::string, double> numbers = numbers_in(call.body);
  if (numbers.size() != 1) throw InputError("expected a JSON object, with one setting and its number");
  call.experiment.turn(numbers.begin()->first, numbers.begin()->second, call.received);
  return camera_view(call.experiment.feed().knobs());
}

json add_beads(Call& call) {
  if (call.body.size() != 1 || !call.body.contains("beads") || !call.body["beads"].is_array())
    throw InputError("expected a JSON object whose one key, 'beads', has a list of places");
  std::vector<Point> places;
  for (const json& item : call.body["beads"]) {
    const auto place = settings_from<PlaceRequest>(item);
    if (!place.x_px || !place.y_px) throw InputError("a place needs both 'x_px' and 'y_px'");
    places.push_back({*place.x_px, *place.y_px});
  }
  return {{"added", call.experiment.add_beads(places)}};
}

json find_all(Call& call) {
  const Experiment::Found found = call.experiment.find_beads();
  return {{"added", found.added}, {"passed_over", found.removed}};
}

json add_plane(Call& call) {
  call.experiment.add_plane(settings_from<PlaneRequest>(call.body));
  return {{"stack_frames", call.experiment.stack_frames()}};
}

json load_calibration(Call& call) {
  const auto file = only_setting<std::string>(call.body, {"file", "Its name in the data folder"});
  return {{"beads", call.experiment.load_calibration(file)}};
}

json set_channels(Call& call) {
  Channels::Values values = numbers_in(call.body);
  ChannelStamp stamp;
  for_each_setting(stamp, [&](const Setting& setting, auto& member) {
    if (const auto given = values.extract(setting.name)) assign(setting, member, {given.mapped()});
  });
  call.experiment.set_channels(values, stamp);
  return done();
}

json timeline(Call& call) {
  json query = query_of(call);
  if (query.contains("beads") && !query["beads"].is_array()) query["beads"] = json::array({query["beads"]});
  const auto asked = settings_from<TimelineRequest>(query);
  constexpr std::size_t kMostBeads = 32;
  if (asked.beads.size() > kMostBeads) throw InputError("a timeline has at most {} beads", kMostBeads);
  return timeline_view(
      call.traces.timeline.view(call.experiment.session().state()->setup, asked.beads, asked.seconds));
}

json clock_now(Call& call) {
  const std::chrono::nanoseconds unix_time = std::chrono::system_clock::now().time_since_epoch();
  return {{"monotonic_ns", call.experiment.feed().clock().now_ns()}, {"unix_ns", unix_time.count()}};
}

Response report(Call& call) {
  return {200, call.experiment.calibration_report(), "text/html; charset=utf-8"};
}

constexpr std::array kRoutes{
    Route{"GET", "/api/status", [](Call& c) { return status_view(c.experiment); }},
    Route{"GET", "/api/image", nullptr, image},
    Route{"GET", "/api/camera", [](Call& c) { return camera_view(c.experiment.feed().knobs()); }},
    Route{"PUT", "/api/camera", set_camera},
    Route{"GET", "/api/trace/", nullptr, trace},
    Route{"GET", "/api/allan/", [](Call& c) { return allan_view(recent_rows(c)); }},
    Route{"GET", "/api/table/",
          [](Call& c) { return table_view(c.experiment.session().state()->setup, c.id); }},
    Route{"GET", "/api/beads", [](Call& c) { return json{{"beads", beads_view(c.experiment.session())}}; }},
    Route{"POST", "/api/beads", add_beads},
    Route{"POST", "/api/beads/find", find_all},
    Route{"DELETE", "/api/beads/", [](Call& c) { return c.experiment.remove_beads({c.id}), done(); }},
    Route{"DELETE", "/api/beads",
          [](Call& c) {
            return c.experiment.remove_beads(only_setting<Experiment::Ids>(c.body, kBeadsSetting)), done();
          }},
    Route{"DELETE", "/api/beads/all",
          [](Call& c) { return json{{"removed", c.experiment.remove_all_beads()}}; }},
    Route{"DELETE", "/api/beads/lost",
          [](Call& c) { return json{{"removed", c.experiment.remove_lost_beads()}}; }},
    Route{"POST", "/api/field", [](Call& c) { return c.experiment.start_new_field(), done(); }},
    Route{"PUT", "/api/roi",
          [](Call& c) { return c.experiment.set_roi(only_setting<int>(c.body, kRoiSetting)), done(); }},
    Route{"PUT", "/api/references",
          [](Call& c) {
            return c.experiment.set_references(only_setting<Experiment::Ids>(c.body, kBeadsSetting)), done();
          }},
    Route{"POST", "/api/zero",
          [](Call& c) { return json{{"zeroed", c.experiment.zero(settings_from<ZeroRequest>(c.body))}}; }},
    Route{
        "GET", "/api/consumers",
        [](Call& c) { return json{{"consumers", consumers_json(c.experiment.session().state()->outlets)}}; }},
    Route{"POST", "/api/consumers",
          [](Call& c) {
            return json{{"consumer", c.experiment.add_consumer(settings_from<ConsumerSettings>(c.body))}};
          }},
    Route{"DELETE", "/api/consumers/",
          [](Call& c) { return c.experiment.remove_consumer(static_cast<int>(c.id)), done(); }},
    Route{"POST", "/api/recording",
          [](Call& c) {
            return recording_view(*c.experiment.start_recording(settings_from<RecordingRequest>(c.body)));
          }},
    Route{"DELETE", "/api/recording", [](Call& c) { return recording_view(*c.experiment.stop_recording()); }},
    Route{"POST", "/api/channels", set_channels},
    Route{"GET", "/api/notes",
          [](Call& c) { return json{{"notes", notes_view(c.experiment.channels().notes())}}; }},
    Route{"POST", "/api/notes",
          [](Call& c) {
            return c.experiment.channels().add_note(
                       only_setting<std::string>(c.body, {"text", "What it says"})),
                   done();
          }},
    Route{"GET", "/api/timeline", timeline},
    Route{"GET", "/api/tethers", tethers},
    Route{"GET", "/api/clock", clock_now},
    Route{"GET", "/api/report", nullptr, report},
    Route{"POST", "/api/stack", add_plane},
    Route{"DELETE", "/api/stack", [](Call& c) { return c.experiment.discard_planes(), done(); }},
    Route{"POST", "/api/calibration",
          [](Call& c) {
            return calibration_view(c.experiment.calibrate(settings_from<CalibrationRequest>(c.body)));
          }},
    Route{"PUT", "/api/calibration", load_calibration},
    Route{"GET", "/api/calibrations",
          [](Call& c) { return json{{"files", c.experiment.calibration_files()}}; }}};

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

HttpServer::Handler routes_for(Experiment& experiment, const Traces& traces) {
  std::vector<Route> routes(kRoutes.begin(), kRoutes.end());
  routes.insert(routes.end(), rig_routes().begin(), rig_routes().end());
  return [&experiment, &traces, routes](const Request& request) -> Response {
    if (std::optional<Response> file = page_file(request.path); file && request.method == "GET") return *file;
    const std::size_t digits = request.path.size() - (request.path.find_last_not_of("0123456789") + 1);
    const std::string path = request.path.substr(0, request.path.size() - (digits < 10 ? digits : 0));
    std::vector<std::string_view> methods;
    for (const Route& route : routes) {
      if (route.path != path || path.ends_with('/') != (digits > 0)) continue;
      if (methods.emplace_back(route.method) != request.method) continue;
      try {
        Call call{experiment,
                  traces,
                  request.query,
                  parsed(request.body),
                  static_cast<std::uint32_t>(std::strtoul(&request.path[path.size()], nullptr, 10)),
                  request.received};
        return route.answer == nullptr ? route.respond(call)
                                       : Response{200, text_of(route.answer(call)) + '\n'};
      } catch (const std::exception& error) {
        if (dynamic_cast<const Stopped*>(&error) != nullptr) return Response::error(409, error.what());
        return Response::error(dynamic_cast<const InputError*>(&error) != nullptr ? 400 : 503, error.what());
      }
    }
    if (methods.empty()) return Response::error(404, "there is no route " + request.path);
    return Response::error(405, fmt::format("{} takes {}", request.path, fmt::join(methods, " or ")));
  };
}

}  // namespace beadloop
