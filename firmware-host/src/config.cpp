#include "host/config.hpp"

#include <sstream>

#include "config_section.hpp"
#include "core/regions.hpp"
#include "drivers/simulator.hpp"
#include "table_files.hpp"

namespace beadloop {
namespace {

Driver parse_driver(const std::string& name) {
  constexpr std::array kNames{"simulator", "genicam", "v4l2", "ring", "replay", "instrument"};
  const auto found = std::ranges::find(kNames, name);
  if (found != kNames.end()) return static_cast<Driver>(found - kNames.begin());
  throw InputError("{}; the drivers are {}",
                   name.empty() ? "[camera] needs a driver" : "unknown camera driver '" + name + "'",
                   fmt::join(kNames, ", "));
}

void read_replay(Section& section, const Path& folder, Config& config) {
  MovieSource& movie = config.replay;
  section.read("file", movie.path);
  section.read("repeat", config.repeat);
  section.read("channel", movie.options.channel, 0, kMostPlanes);
  section.read("position", movie.options.position, 0, kMostPlanes);
  section.read("raw", movie.options.raw);
  if (movie.path.empty()) throw InputError("[camera] needs the file to replay");
  movie.path = folder / movie.path;
}

void read_device(Section& section, const Path& folder, Driver driver, CameraSettings& camera) {
  section.read("device", camera.device);
  section.read("full_scale", camera.full_scale, 1.0, 1e30);
  if (driver == Driver::ring) {
    if (camera.device.empty()) throw InputError("[camera] needs the ring's file as its device");
    camera.device = folder / camera.device;
    return;
  }
  section.read("pixel_format", camera.pixel_format);
  section.read("fps", camera.fps, kLeastFps, kMostFps);
  section.read("width", camera.width, 1, kMostSidePx);
  section.read("height", camera.height, 1, kMostSidePx);
  section.read("features", camera.features);
  // V4L2 devices have no common units for the rest.
  if (driver == Driver::v4l2) return;
  section.read("left", camera.left, 0, kMostSidePx);
  section.read("top", camera.top, 0, kMostSidePx);
  section.read("exposure_us", camera.exposure_us, 0.0, 1e9);
  section.read("gain", camera.gain, -1e6, 1e6);
  section.read("trigger", camera.trigger);
}

// Each driver refuses the keys that it would not act on.
void read_camera(Section section, const Path& folder, Config& config) {
  std::string name;
  section.read("driver", name);
  const Driver driver = config.driver = parse_driver(name);
  if (config.is_simulated() || driver == Driver::replay) {
    section.read("fps", config.fps, kLeastFps, kMostFps);
  } else {
    read_device(section, folder, driver, config.camera);
  }
  if (driver == Driver::replay) read_replay(section, folder, config);
  if (driver == Driver::instrument)
    section.read("exposure_us", config.camera.exposure_us, 0.001, 1e6 / config.fps);
  if (!config.is_simulated()) section.read("pixel_um", config.pixel_um, 1e-6, 1e6);
  section.refuse_other_keys();
}

void read_simulator(Section section, const Path& folder, Config& config) {
  std::string table;
  section.read("table", table);
  sim::for_each_setting(config.simulator, [&](const char* key, auto& value, auto lowest, auto highest,
                                              const char*) { section.read(key, value, lowest, highest); });
  section.refuse_other_keys();
  sim::check(config.simulator);
  if (!table.empty()) use_measured_table(folder / table, config.simulator);
}

void read_instrument(Section section, InstrumentConfig& instrument) {
  section.read("address", instrument.address);
  section.read("lockstep", instrument.lockstep);
  sim::for_each_instrument_setting(instrument.physics,
                                   [&](const char* key, auto& value, auto lowest, auto highest, const char*) {
                                     section.read(key, value, lowest, highest);
                                   });
  section.refuse_other_keys();
}

void read_output(Section section, OutputConfig& output) {
  section.read("axial_scale", output.axial_scale, -10.0, 10.0);
  section.read("references", output.references, 0U, kLastBeadId);
  section.read("zero_um", output.zero_um, -1e6, 1e6);
  section.refuse_other_keys();
  if (output.axial_scale == 0) throw InputError("axial_scale in [output] must not be 0");
}

// The token has a file of its own, since recordings keep the configuration.
void read_control(Section section, const Path& folder, ControlConfig& control) {
  constexpr std::size_t kShortestToken = 16;
  std::string token_file;
  section.read("address", control.address);
  section.read("token_file", token_file);
  section.read("host_names", control.host_names);
  section.refuse_other_keys();
  if (token_file.empty()) return;
  about_file(folder / token_file, [&] {
    std::istringstream(read_text(folder / token_file)) >> control.token;
    if (control.token.size() < kShortestToken)
      throw InputError("a token must be one word of {} characters or more", kShortestToken);
  });
}

void read_data(Section section, const Path& folder, DataConfig& data) {
  std::string own;
  section.read("folder", own);
  section.read("record", data.record);
  section.read("pixels", data.pixels);
  section.read("channels", data.channels);
  section.refuse_other_keys();
  if (!own.empty()) data.folder = folder / own;
  if (data.record && own.empty()) throw InputError("[data] needs a folder to record in");
}

void read_tracking(Section section, const Path& folder, Config& config) {
  BeadSource& source = config.source;
  std::string backend = "auto";
  section.read("calibration", source.calibration);
  section.read("beads", source.beads);
  section.read("roi", source.roi_px, kMinRoiPx, kMaxRoiPx);
  section.read("filters", source.filters.specs);
  section.read("backend", backend);
  section.read("threads", config.backend.threads, 0, 1024);
  section.read("device", config.backend.device);
  section.read("kernel_binary", config.backend.kernel_binary);
  section.refuse_other_keys();
  config.backend.kind = parse_backend(backend);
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
  for (std::string* file : {&source.calibration, &source.beads, &config.backend.kernel_binary}) {
    if (!file->empty()) *file = folder / *file;
  }
}

Method method_in(Section section) {
  Method method;
  std::string name;
  section.read("name", name);
  for_each_method_number(method, [&](const char* key, auto& value, auto lowest, auto highest) {
    section.read(key, value, lowest, highest);
  });
  section.read("radial_weights", method.radial_weights, 0.0, 1e6);
  section.read("formula", method.formula);
  Section starts(section.find("parameters"), "[method.parameters]");
  section.refuse_other_keys();
  for (const std::string& key : starts.keys())
    starts.read(key.c_str(), method.parameters.emplace_back(Parameter{key}).start, -1e30, 1e30);
  if (!method.formula.empty()) method.kind = MethodKind::formula;
  if (!name.empty()) method.kind = parse_method(name);
  if (method.kind == MethodKind::formula) check_formula(method);
  return method;
}

void read_consumers(const toml::node* list, Config& config) {
  if (list == nullptr) return;
  if (!list->is_array())
    throw InputError("line {}: write each consumer as [[consumer]]", list->source().begin.line);
  config.consumers.clear();
  for (const toml::node& node : *list->as_array()) {
    Section section(&node, "[[consumer]]");
    ConsumerSettings& consumer = config.consumers.emplace_back(ConsumerSettings{.to = {}});
    section.read("address", consumer.to.address);
    section.read("max_bytes", consumer.max_bytes, kLeastDatagramBytes, BEADLOOP_MAX_DATAGRAM_BYTES);
    section.read("beads", consumer.beads, 0U, kLastBeadId);
    section.read("max_fps", consumer.max_fps, kLeastFps, kMostFps);
    section.read("interface", consumer.to.interface);
    section.read("ttl", consumer.to.ttl, 0, 255);
    section.refuse_other_keys();
    if (consumer.to.address.empty())
      throw InputError("line {}: [[consumer]] needs an address", node.source().begin.line);
    // Opening a socket sends nothing, and finds a bad address while the file's name is at hand.
    open_udp_sink(consumer.to);
  }
}

void read_realtime(Section section, Config& config) {
  section.read("priority", config.realtime.priority, 0, 99);
  section.read("cpus", config.realtime.cpus, 0, 65535);
  section.read("lock_memory", config.realtime.lock_memory);
  section.refuse_other_keys();
  const Realtime checks_the_cores(config.realtime);
}

toml::table parse(const std::string& text) {
  try {
    toml::table document = toml::parse(text);
    Section root(&document, "the file");
    for (const char* table : {"camera", "simulator", "instrument", "tracking", "method", "output", "consumer",
                              "control", "data", "realtime"})
      root.find(table);
    root.refuse_other_keys();
    return document;
  } catch (const toml::parse_error& error) {
    throw InputError("line {}: {}", error.source().begin.line, error.description());
  }
}

}  // namespace

Config read_config(const Path& path) {
  return about_file(path, [&] {
    Config config{.text = read_text(path)};
    const toml::table document = parse(config.text);
    read_camera({document.get("camera"), "[camera]"}, path.parent_path(), config);
    read_simulator({document.get("simulator"), "[simulator]"}, path.parent_path(), config);
    read_instrument({document.get("instrument"), "[instrument]"}, config.instrument);
    read_output({document.get("output"), "[output]"}, config.output);
    if (document.contains("control"))
      read_control({document.get("control"), "[control]"}, path.parent_path(), config.control.emplace());
    read_data({document.get("data"), "[data]"}, path.parent_path(), config.data);
    read_tracking({document.get("tracking"), "[tracking]"}, path.parent_path(), config);
    config.backend.method = method_in({document.get("method"), "[method]"});
    read_consumers(document.get("consumer"), config);
    read_realtime({document.get("realtime"), "[realtime]"}, config);
    return config;
  });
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
