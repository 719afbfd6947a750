#include "engine/live/consumers_json.hpp"
#include "engine/live/tether_kinds.hpp"
#include "http/route.hpp"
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
    visit({"width", 1, 1.0 * s.image.width - s.left, "The number of columns; by default up to the edge"},
          s.width);
    visit({"height", 1, 1.0 * s.image.height - s.top, "The number of rows; by default up to the edge"},
          s.height);
    visit({"step", 1, 1024, "1 gives every pixel, 2 every second one, and so on"}, s.step);
  }
};

struct RecentRequest {
  double first_frame = 0;
  int angle = 0;

  static void declare(auto& s, auto&& visit) {
    visit({"first_frame", 0, 1e19, "The oldest frame that is wanted"}, s.first_frame);
    visit({"angle", 0, 1, "1 adds the angle and its error to a trace"}, s.angle);
  }
};

struct TimelineRequest {
  Experiment::Ids beads;
  std::optional<double> seconds;

  static void declare(auto& s, auto&& visit) {
    visit(kBeadsSetting.meaning_here("Up to 32 beads. Repeat the key for each"), s.beads);
    visit({"seconds", 1, 1e9,
           "How far back to go; by default to the start of the latest recording, or of the run"},
          s.seconds);
  }
};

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

std::vector<History::Row> recent_rows(const Call& call, const RecentRequest& asked) {
  std::ignore = call.experiment.session().state()->setup.index_of(call.id);
  return call.traces.history.of(call.id, asked.first_frame);
}

Response trace(Call& call, const RecentRequest& asked) {
  const std::vector<History::Row> rows = recent_rows(call, asked);
  const std::size_t row_bytes = asked.angle != 0 ? sizeof(History::Row) : offsetof(History::Row, angle_rad);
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

json add_plane(Call& call, const PlaneRequest& asked) {
  call.experiment.add_plane(asked);
  return {{"stack_frames", call.experiment.stack_frames()}};
}

void set_channels(Call& call) {
  Channels::Values values = numbers_in(call.body);
  ChannelStamp stamp;
  for_each_setting(stamp, [&](const Setting& setting, auto& member) {
    if (const auto given = values.extract(setting.name)) assign(setting, member, {given.mapped()});
  });
  call.experiment.set_channels(values, stamp);
}

json timeline(Call& call, const TimelineRequest& asked) {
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

using Ids = Experiment::Ids;

Route image_route() {
  Route made = route("GET image",
                     "A window of the newest image, as an array. It is for looking at: so as not to delay "
                     "the loop, its rows may come from several frames.",
                     image);
  // A run checks the window against its own image, and the manual has the limits of the largest.
  made.fields = declared_settings(WindowRequest{{kMostSidePx, kMostSidePx}});
  return made;
}

Routes routes_for_looking() {
  return {
      route("GET status",
            "How the run is doing. It has the counts of `captured`, `tracked`, `dropped` and `broken` "
            "frames, `unsent_datagrams`, `latency_us`, and the last `frame` with its `frame_age_s`. It also "
            "has the `recording`, the `channels`, a GPU's `fault`, any `state_trouble` in saving the state, "
            "and what the `axes`, the `sweep`, the `focus_lock`, the `clamp` and the `protocol` are doing. "
            "The rest is what the run is set to.",
            [](Call& c) { return status_view(c.experiment); }),
      image_route(),
      route(
          "GET beads",
          "`beads` lists each bead's latest position, error bars, `status`, `reference`, `left_out`, "
          "`in_doubt`, `zero_um`, `has_angle`, `angle_rad` and the `warnings` of its calibration. "
          "`valid_share`, `mean_z_um`, `noise_um` in x, y and z, and `stuck` describe its last two seconds.",
          [](Call& c) { return json{{"beads", beads_view(c.experiment.session())}}; }),
      route_taking<RecentRequest>(
          "GET trace/N",
          "Bead N's recent positions, as an array. Each row has the frame, `time_s`, x, y and z in um, and "
          "their three errors. The run keeps the last million positions, of up to 65,536 frames.",
          trace),
      route_taking<RecentRequest>(
          "GET allan/N", "`allan` lists the Allan deviations of bead N's recent positions, for each `tau_s`.",
          [](Call& c, const RecentRequest& asked) { return allan_view(recent_rows(c, asked)); }),
      route_taking<TimelineRequest>(
          "GET timeline",
          "The lowest, mean and highest z of some beads, and the value of every channel, against time. There "
          "are up to 512 `bins` of `bin_s` seconds, from `start_s`.",
          timeline),
      route("GET tethers",
            "`tethers` gives each bead's kind, as its rotation curve shows it: `coilable`, `nicked`, "
            "`double` or `unknown`.",
            tethers),
      route("GET clock",
            "The tracker's clock as `monotonic_ns`, and `unix_ns` at that moment. The times of datagrams, "
            "timelines and notes are on that clock.",
            clock_now),
      route("GET camera",
            "Each setting of the camera that can change while it runs, with its `value`, `lowest` and "
            "`highest`.",
            [](Call& c) { return camera_view(c.experiment.feed().knobs()); }),
      route(
          "PUT camera",
          R"(Changes one of the camera's settings. The body is its name and a number, as in `{"exposure_us": 800}`. The change holds if the camera is reconnected, and recordings note it.)",
          set_camera)};
}

Routes routes_for_beads() {
  return {
      route(
          "POST beads",
          R"(Adds beads. The body is as in `{"beads": [{"x_px": 120, "y_px": 88}]}`. `added` has their numbers.)",
          add_beads),
      route("POST beads/find",
            "Adds every bead that is in view and not yet tracked. `added` has their numbers. Beads that you "
            "have removed are not added again, and `passed_over` counts them.",
            find_all),
      route("DELETE beads/N", "Removes bead N.", [](Call& c) { c.experiment.remove_beads({c.id}); }),
      route_needing<Ids>("DELETE beads", "Removes several beads.", kBeadsSetting,
                         [](Call& c, const Ids& beads) { c.experiment.remove_beads(beads); }),
      route("DELETE beads/all", "Removes all beads. `removed` has their numbers.",
            [](Call& c) { return json{{"removed", c.experiment.remove_all_beads()}}; }),
      route("DELETE beads/lost",
            "Removes the beads that have been lost for a second or more. `removed` has their numbers. If "
            "there are several beads and all are lost, as when the light is off, it refuses.",
            [](Call& c) { return json{{"removed", c.experiment.remove_lost_beads()}}; }),
      route("POST field",
            "Starts a new field of view. The run forgets the beads, the places of removed beads, the "
            "calibrations, the drift and the focus stack.",
            [](Call& c) { c.experiment.start_new_field(); }),
      route_needing<int>("PUT roi",
                         "Changes the size of the regions. The beads keep their numbers, but have no z until "
                         "they are calibrated again.",
                         kRoiSetting, [](Call& c, int roi_px) { c.experiment.set_roi(roi_px); }),
      route_needing<Ids>("PUT references", "Makes these beads the references, and no others.", kBeadsSetting,
                         [](Call& c, const Ids& beads) { c.experiment.set_references(beads); }),
      route_taking<ZeroRequest>(
          "POST zero",
          "Measures each bead's height over the next frames, and makes that height read as `z_um`. `zeroed` "
          "lists the beads.",
          [](Call& c, const ZeroRequest& asked) { return json{{"zeroed", c.experiment.zero(asked)}}; })};
}

Routes routes_for_calibrating() {
  return {
      route_taking<PlaneRequest>("POST stack",
                                 "Adds frames to the focus stack, for a stage that the run cannot move. Call "
                                 "it once the stage has settled. `stack_frames` counts the frames so far.",
                                 add_plane),
      route("DELETE stack", "Discards the focus stack.", [](Call& c) { c.experiment.discard_planes(); }),
      route_taking<CalibrationRequest>(
          "POST calibration",
          "Calibrates from the focus stack, saves the calibration with its report, and tracks with it. The "
          "answer has each bead's range, `scale_error` and warnings, and says which beads are `left_out`.",
          [](Call& c, const CalibrationRequest& asked) {
            return calibration_view(c.experiment.calibrate(asked));
          }),
      route("GET report",
            "The report of the newest calibration, in HTML, with the numbers that the beads now have.",
            report),
      route("GET table/N",
            "Bead N's radial table. `intensity` has a row for each height and a column for each radius, and "
            "the other keys give their ranges.",
            [](Call& c) { return table_view(c.experiment.session().state()->setup, c.id); }),
      route("GET calibrations", "`files` lists the calibrations in the data folder, the newest first.",
            [](Call& c) { return json{{"files", c.experiment.calibration_files()}}; }),
      route_needing<std::string>(
          "PUT calibration", "Loads a calibration. `beads` has the numbers that its beads now have.",
          {"file", "The calibration's name in the data folder"}, [](Call& c, const std::string& file) {
            return json{{"beads", c.experiment.load_calibration(file)}};
          })};
}

Routes routes_for_output() {
  return {
      route("GET consumers", "`consumers` lists those that get datagrams, with their settings.",
            [](Call& c) {
              return json{{"consumers", consumers_json(c.experiment.session().state()->outlets)}};
            }),
      route_taking<ConsumerSettings>(
          "POST consumers",
          "Adds a consumer. `consumer` is its number; those of the configuration count from 0.",
          [](Call& c, const ConsumerSettings& asked) {
            return json{{"consumer", c.experiment.add_consumer(asked)}};
          }),
      route("DELETE consumers/N", "Sends consumer N a last datagram, and removes it.",
            [](Call& c) { c.experiment.remove_consumer(static_cast<int>(c.id)); }),
      route_taking<RecordingRequest>("POST recording",
                                     "Starts a recording. `file` is its name in the data folder.",
                                     [](Call& c, const RecordingRequest& asked) {
                                       return recording_view(*c.experiment.start_recording(asked));
                                     }),
      route("DELETE recording",
            "Ends the recording, and answers once it is on the disk. The answer counts its `frames` and "
            "those that are `unrecorded`, and tells of any `trouble`.",
            [](Call& c) { return recording_view(*c.experiment.stop_recording()); }),
      route(
          "POST channels",
          R"(Sets channels. The body has a number for each name, as in `{"flow": 3.5}`. The values hold from now, or from the `frame` or the `time_s` that the body gives.)",
          set_channels),
      route_needing<std::string>(
          "POST notes", "Adds a note to the recording.", {"text", "What the note says"},
          [](Call& c, const std::string& text) { c.experiment.channels().add_note(text); }),
      route("GET notes", "`notes` lists the last thousand notes.",
            [](Call& c) { return json{{"notes", notes_view(c.experiment.channels().notes())}}; })};
}

}  // namespace

Routes tracking_routes() {
  Routes routes;
  for (const auto group : {routes_for_looking, routes_for_beads, routes_for_calibrating, routes_for_output})
    std::ranges::move(group(), std::back_inserter(routes));
  return routes;
}

}  // namespace beadloop
