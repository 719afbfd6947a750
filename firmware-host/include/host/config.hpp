#pragma once

#include "engine/live/run_settings.hpp"

namespace beadloop {

struct ControlConfig {
  std::string address = "127.0.0.1:47880";
  std::string token_file;
  std::vector<std::string> host_names;
  /// What that file holds. Empty if none is asked for.
  std::string token;

  static void declare(auto& s, auto&& visit) {
    visit({"address", "The [IP:]PORT of the live page and the control routes"}, s.address);
    visit({"token_file", "A file with a secret of 16 characters or more, which requests must then give"},
          s.token_file);
    visit({"host_names", "Names by which this host may be reached, besides IP addresses and localhost"},
          s.host_names);
  }
};

/// A run, and the server that controls it.
struct Config {
  RunSettings run;
  std::optional<ControlConfig> control;
};

/// Reads a TOML file; the paths in it count from its folder. Throws InputError, naming the file and the key.
Config read_config(const Path& path);

/// A method by name, with its settings from a configuration's [method]. Either may be empty.
struct MethodSource {
  std::string name;
  std::string config;

  [[nodiscard]] bool is_empty() const { return name.empty() && config.empty(); }
  /// Throws InputError, naming the file and the key.
  [[nodiscard]] Method load() const;
};

}  // namespace beadloop
