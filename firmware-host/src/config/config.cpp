#include "host/config.hpp"

#include <sstream>

#include "config/section.hpp"
#include "engine/rig/rig.hpp"
#include "engine/table_files.hpp"

namespace beadloop {
namespace {

constexpr std::array kDriverNames{"simulator", "genicam", "v4l2", "ring", "replay", "instrument"};

/// The settings that each table has been asked for, by the table's name.
using Asked = std::map<std::string, std::vector<DeclaredSetting>>;

Driver parse_driver(const std::string& name) {
  const auto found = std::ranges::find(kDriverNames, name);
  if (found != kDriverNames.end()) return static_cast<Driver>(found - kDriverNames.begin());
  throw InputError("{}; the drivers are {}",
                   name.empty() ? "[camera] needs a driver" : "unknown camera driver '" + name + "'",
                   fmt::join(kDriverNames, ", "));
}

void read_replay(Section& section, const Path& folder, RunSettings& run) {
  MovieSource& movie = run.replay;
  section.read({"file", "The movie to replay"}, movie.path);
  section.read({"repeat", "Start the movie again at its end. Otherwise the run ends there"}, run.repeat);
  section.read_all(movie.options);
  if (movie.path.empty()) throw InputError("[camera] needs the file to replay");
  movie.path = folder / movie.path;
}

void read_device(Section& section, const Path& folder, Driver driver, CameraSettings& camera) {
  section.read_some(camera, {"device", "full_scale"});
  if (driver == Driver::ring) {
    if (camera.device.empty()) throw InputError("[camera] needs the ring's file as its device");
    camera.device = folder / camera.device;
    return;
  }
  section.read_some(camera, {"pixel_format", "fps", "width", "height", "features"});
  // V4L2 devices have no common units for the rest.
  if (driver != Driver::v4l2) section.read_some(camera, {"left", "top", "exposure_us", "gain", "trigger"});
}

// Each driver refuses the keys that it would not act on.
void read_camera(Section section, const Path& folder, RunSettings& run) {
  std::string name;
  section.read({"driver", "The kind of camera: genicam, v4l2, ring, replay, simulator or instrument"}, name);
  const Driver driver = run.driver = parse_driver(name);
  if (run.is_simulated() || driver == Driver::replay) {
    section.read(kFpsSetting, run.fps);
  } else {
    read_device(section, folder, driver, run.camera);
  }
  if (driver == Driver::replay) read_replay(section, folder, run);
  if (driver == Driver::instrument) section.read(simulated_exposure(run.fps), run.camera.exposure_us);
  if (!run.is_simulated()) section.read(kPixelSetting, run.pixel_um);
  section.refuse_other_keys();
}

void read_whole(Section section, auto& settings) {
  section.read_all(settings);
  section.refuse_other_keys();
}

void read_simulator(Section section, const Path& folder, sim::Settings& simulator) {
  std::string table;
  section.read(kTableSetting, table);
  read_whole(section, simulator);
  sim::check(simulator);
  if (!table.empty()) use_measured_table(folder / table, simulator);
}

// The token has a file of its own, since recordings keep the configuration.
void read_control(const Section& section, const Path& folder, ControlConfig& control) {
  constexpr std::size_t kShortestToken = 16;
  read_whole(section, control);
  if (control.token_file.empty()) return;
  about_file(folder / control.token_file, [&] {
    std::istringstream(read_text(folder / control.token_file)) >> control.token;
    if (control.token.size() < kShortestToken)
      throw InputError("a token must be one word of {} characters or more", kShortestToken);
  });
}

void read_data(const Section& section, const Path& folder, DataSettings& data) {
  read_whole(section, data);
  if (data.folder.empty() && (data.record || data.resume))
    throw InputError("[data] needs a folder to {}", data.record ? "record in" : "resume from");
  if (!data.folder.empty()) data.folder = folder / data.folder;
}

void read_tracking(Section section, const Path& folder, Config& config) {
  BeadSource& source = config.run.source;
  BackendChoice backend;
  section.read_all(source);
  read_whole(section, backend);
  source.filters.folder = folder;
  // This finds a bad spec while the file's name is at hand.
  std::ignore = source.filters.with_files({});
  if (!source.calibration.empty() && !source.beads.empty()) {
    throw InputError("[tracking] takes a calibration or beads, not both");
  }
  const bool beads_come_later = config.control && source.file().empty();
  if (source.beads.empty() != (source.roi_px == 0) && !beads_come_later)
    throw InputError(
        "in [tracking], beads and roi go together, unless the beads are to come through [control]");
  for (std::string* file : {&source.calibration, &source.beads, &backend.kernel_binary}) {
    if (!file->empty()) *file = folder / *file;
  }
  config.run.backend = backend.options();
}

Method method_in(Section section) {
  Method method;
  std::string name;
  section.read(kMethodSetting, name);
  section.read_all(method);
  Section starts(section.find("parameters"), "[method.parameters]");
  section.refuse_other_keys();
  for (const std::string& key : starts.keys()) {
    Parameter& parameter = method.parameters.emplace_back(Parameter{key});
    starts.read(parameter.start_setting(), parameter.start);
  }
  finish_method(method, name);
  return method;
}

void read_consumers(const toml::node* list, std::vector<ConsumerSettings>& consumers, Asked& asked) {
  if (list == nullptr) return;
  if (!list->is_array())
    throw InputError("line {}: write each consumer as [[consumer]]", list->source().begin.line);
  consumers.clear();
  for (const toml::node& node : *list->as_array()) {
    ConsumerSettings& consumer = consumers.emplace_back(ConsumerSettings{.to = {}});
    read_whole({&node, "[[consumer]]", &asked["[[consumer]]"]}, consumer);
    if (consumer.to.address.empty())
      throw InputError("line {}: [[consumer]] needs an address", node.source().begin.line);
    // Opening a socket sends nothing, and finds a bad address while the file's name is at hand.
    open_udp_sink(consumer.to);
  }
}

void read_axes(const toml::node* list, std::vector<AxisSettings>& axes, Asked& asked) {
  if (list == nullptr) return;
  if (!list->is_array()) throw InputError("line {}: write each axis as [[axis]]", list->source().begin.line);
  for (const toml::node& node : *list->as_array())
    read_whole({&node, "[[axis]]", &asked["[[axis]]"]}, axes.emplace_back());
  check_axes(axes);
}

toml::table parse(const std::string& text) {
  toml::table document = parse_toml(text);
  Section root(&document, "the file");
  for (const char* table : {"camera", "simulator", "instrument", "tracking", "method", "output", "consumer",
                            "axis", "control", "data", "realtime"})
    root.find(table);
  root.refuse_other_keys();
  return document;
}

Config config_in(const std::string& text, const Path& folder, Asked& asked) {
  Config config{{.text = text}};
  RunSettings& run = config.run;
  const toml::table document = parse(run.text);
  const auto table = [&](const std::string& name) {
    const std::string heading = "[" + name + "]";
    return Section(document.get(name), heading, &asked[heading]);
  };
  read_camera(table("camera"), folder, run);
  read_simulator(table("simulator"), folder, run.simulator);
  read_whole(table("instrument"), run.instrument);
  read_whole(table("output"), run.output);
  if (document.contains("control")) read_control(table("control"), folder, config.control.emplace());
  read_data(table("data"), folder, run.data);
  read_tracking(table("tracking"), folder, config);
  run.backend.method = method_in(table("method"));
  read_consumers(document.get("consumer"), run.consumers, asked);
  read_axes(document.get("axis"), run.axes, asked);
  read_whole(table("realtime"), run.realtime);
  const Realtime checks_the_cores(run.realtime);
  return config;
}

}  // namespace

Config read_config(const Path& path) {
  Asked asked;
  return about_file(path, [&] { return config_in(read_text(path), path.parent_path(), asked); });
}

// Reading the least configuration that has every table shows which keys each driver takes.
std::vector<Declared> declared_tables() {
  constexpr const char* kEveryTable = R"(
    control = {}
    consumer = [{address = "47800"}]
    axis = [{name = "a", driver = "udp", address = "47801", min = 0, max = 1}])";
  const std::map<std::string, const char*> needed{{"ring", ", device = 'a'"}, {"replay", ", file = 'a'"}};
  std::vector<Declared> tables;
  Asked asked;
  for (const char* driver : kDriverNames) {
    asked.clear();
    const char* more = needed.contains(driver) ? needed.at(driver) : "";
    config_in(fmt::format("camera = {{driver = '{}'{}}}{}", driver, more, kEveryTable), {}, asked);
    tables.push_back({fmt::format("[camera] {}", driver), "", std::move(asked.extract("[camera]").mapped())});
  }
  for (auto& [name, settings] : asked) tables.push_back({name, "", std::move(settings)});
  return tables;
}

Method MethodSource::load() const {
  Method method;
  if (!config.empty())
    method =
        about_file(config, [&] { return method_in({parse(read_text(config)).get("method"), "[method]"}); });
  if (!name.empty()) method.kind = parse_method(name);
  return method;
}

}  // namespace beadloop
