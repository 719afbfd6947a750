#include "host/config.hpp"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>

#include "core/regions.hpp"
#include "drivers/simulator.hpp"
#include "formats/calibration_file.hpp"
#include "formats/lists.hpp"
#include "rt/publisher.hpp"

namespace beadloop {
namespace {

/// One table of the file. It remembers which keys were asked for, so that any other can be refused.
class Section {
 public:
  Section(const toml::node* node, std::string name) : name_(std::move(name)) {
    if (node == nullptr) return;
    table_ = node->as_table();
    if (table_ == nullptr)
      throw InputError("line {}: write this as a table, {}", node->source().begin.line, name_);
  }

  const toml::node* find(const char* key) {
    known_.emplace_back(key);
    return table_ == nullptr ? nullptr : table_->get(key);
  }

  void read(const char* key, std::string& value) { read_as(key, value, "text in quotes"); }
  void read(const char* key, bool& value) { read_as(key, value, "true or false"); }

  template <class Number>
  void read(const char* key, Number& value, Number lowest, Number highest) {
    const std::string wanted = fmt::format(
        "a {} from {} to {}", std::is_integral_v<Number> ? "whole number" : "number", lowest, highest);
    const toml::node* node = read_as(key, value, wanted);
    const bool inside = value >= lowest && value <= highest;
    if (node != nullptr && !inside) refuse(*node, key, wanted);
  }

  void read(const char* key, std::vector<int>& values) {
    const toml::node* node = find(key);
    if (node == nullptr) return;
    if (!node->is_array()) refuse(*node, key, "a list of whole numbers");
    for (const toml::node& item : *node->as_array())
      values.push_back(value_of<int>(item, key, "a list of whole numbers"));
  }

  void refuse_other_keys() const {
    if (table_ == nullptr) return;
    for (const auto& [key, node] : *table_) {
      if (std::ranges::count(known_, key.str()) > 0) continue;
      throw InputError("line {}: unknown key '{}' in {}; the keys are {}", key.source().begin.line, key.str(),
                       name_, fmt::join(known_, ", "));
    }
  }

 private:
  [[noreturn]] void refuse(const toml::node& node, const char* key, const std::string& wanted) const {
    throw InputError("line {}: '{}' in {} must be {}", node.source().begin.line, key, name_, wanted);
  }

  template <class T>
  T value_of(const toml::node& node, const char* key, const std::string& wanted) const {
    const std::optional<T> value = node.value<T>();
    if (!value || node.is_boolean() != std::is_same_v<T, bool>) refuse(node, key, wanted);
    return *value;
  }

  template <class T>
  const toml::node* read_as(const char* key, T& value, const std::string& wanted) {
    const toml::node* node = find(key);
    if (node != nullptr) value = value_of<T>(*node, key, wanted);
    return node;
  }

  const toml::table* table_ = nullptr;
  std::string name_;
  std::vector<std::string> known_;
};

void read_camera(Section section, Config& config) {
  std::string driver;
  section.read("driver", driver);
  section.read("fps", config.fps, kLeastFps, kMostFps);
  section.refuse_other_keys();
  if (driver.empty()) throw InputError("[camera] needs a driver; the only one is \"simulator\"");
  if (driver != "simulator")
    throw InputError("unknown camera driver '{}'; the only one is \"simulator\"", driver);
}

void read_simulator(Section section, Config& config) {
  sim::for_each_setting(config.simulator, [&](const char* key, auto& value, auto lowest, auto highest,
                                              const char*) { section.read(key, value, lowest, highest); });
  section.refuse_other_keys();
  sim::check(config.simulator);
}

void read_tracking(Section section, const Path& folder, Config& config) {
  BeadSource& source = config.source;
  std::string backend = "auto";
  section.read("calibration", source.calibration);
  section.read("beads", source.beads);
  section.read("roi", source.roi_px, kMinRoiPx, kMaxRoiPx);
  section.read("backend", backend);
  section.read("threads", config.threads, 0, 1024);
  section.refuse_other_keys();
  config.backend = parse_backend(backend);
  if (!source.calibration.empty() && !source.beads.empty()) {
    throw InputError("[tracking] takes a calibration or beads, not both");
  }
  if (source.beads.empty() != (source.roi_px == 0))
    throw InputError("in [tracking], beads and roi go together");
  for (std::string* file : {&source.calibration, &source.beads}) {
    if (!file->empty()) *file = folder / *file;
  }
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
  section.read("cpus", config.realtime.cpus);
  section.read("lock_memory", config.realtime.lock_memory);
  section.refuse_other_keys();
  const Realtime checks_the_cores(config.realtime);
}

toml::table parse(const Path& path) {
  try {
    return toml::parse(read_text(path));
  } catch (const toml::parse_error& error) {
    throw InputError("line {}: {}", error.source().begin.line, error.description());
  }
}

}  // namespace

Calibration BeadSource::load(const ImageFormat& images) const {
  Calibration result =
      calibration.empty() ? Calibration{roi_px, read_beads(beads)} : read_calibration(calibration);
  about_file(file(), [&] {
    check_beads(result.beads, images);
    check_roi(result.roi_px, images);
  });
  return result;
}

Config read_config(const Path& path) {
  return about_file(path, [&] {
    const toml::table document = parse(path);
    Section root(&document, "the file");
    const toml::node* camera = root.find("camera");
    const toml::node* simulator = root.find("simulator");
    const toml::node* tracking = root.find("tracking");
    const toml::node* consumers = root.find("consumer");
    const toml::node* realtime = root.find("realtime");
    root.refuse_other_keys();

    Config config;
    read_camera({camera, "[camera]"}, config);
    read_simulator({simulator, "[simulator]"}, config);
    read_tracking({tracking, "[tracking]"}, path.parent_path(), config);
    read_consumers(consumers, config);
    read_realtime({realtime, "[realtime]"}, config);
    return config;
  });
}

}  // namespace beadloop
