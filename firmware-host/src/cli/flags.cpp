#include "cli/flags.hpp"

#include <algorithm>

#include "engine/trace_source.hpp"

namespace beadloop {

std::string flag_of(const Setting& setting) {
  std::string flag = fmt::format("--{}", setting.name);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

CLI::App* add_alternatives(CLI::App* app, const char* heading) {
  // A group would print its command's example once more.
  return app->add_option_group(heading)->require_option(0, 1)->footer("");
}

CLI::Validator validator_of(const Setting& setting) {
  const auto check = [setting](const std::string& text) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    return *end == '\0' && setting.allows(value) ? ""
                                                 : fmt::format("must be {}, not {}", setting.range(), text);
  };
  return {check, setting.range()};
}

void add_out(CLI::App* app, std::string& out, const char* meaning) {
  app->add_option("--out", out, meaning)->required();
}

void add_movie(CLI::App* app, const char* name, MovieSource& movie, const char* meaning) {
  app->add_option(name, movie.path, meaning)->required();
  add_all(app, movie.options);
}

void add_filters(CLI::App* app, FilterSource& filters) {
  add_setting(app, {"filter", "A filter such as gaussian:2.0; repeat it for a chain"}, filters.specs);
}

void add_bead_list(CLI::App* app, BeadSource& source) {
  for (const char* name : {"beads", "roi"}) add_one(app, source, name)->required();
  add_filters(app, source.filters);
}

void add_method(CLI::App* app, MethodSource& method) {
  app->add_option("--method", method.name, kMethodSetting.meaning);
  app->add_option("--config", method.config, "TOML file whose [method] table has the method's settings");
}

void add_scene(CLI::App* app, sim::Settings& scene) {
  add_all(app, scene);
  // It acts before the other flags are stored, so that they win wherever they stand.
  app->add_flag_callback(
         "--real-looking", [&scene] { scene = sim::real_looking(scene); },
         "Start from the beads and the sensor of bench and demo")
      ->trigger_on_parse();
}

CLI::Option* add_round(CLI::App* app, bool& round) {
  return app->add_flag("--round", round, "Round beads on a clean sensor, with none lost and no neighbours");
}

void add_trace(CLI::App* app, TraceSource& trace) {
  const auto add_range = [app](const char* flag, TimeRange& range, const char* meaning) {
    const auto set = [flag, &range](const std::string& text) {
      const std::size_t colon = text.find(':');
      const auto read = [&](const std::string& number, double& bound_s) {
        char* end = nullptr;
        const double value = std::strtod(number.c_str(), &end);
        if (colon == std::string::npos || *end != '\0')
          throw InputError("{} must be A:B in seconds, not '{}'", flag, text);
        if (!number.empty()) bound_s = value;
      };
      read(text.substr(0, colon), range.from_s);
      read(text.substr(colon + 1), range.to_s);
    };
    app->add_option_function<std::string>(flag, set, meaning);
  };
  app->add_option("trace", trace.path, "A recording, which may still be growing, or a trace in HDF5 or CSV")
      ->required();
  add_range("--time", trace.time, "A:B, from A up to B seconds");
  for_each_setting(trace, [&](Setting setting, auto& member) {
    // A flag takes one at a time.
    if (std::string_view(setting.name) == "beads") setting.name = "bead";
    if (std::string_view(setting.name) == "references") setting.name = "reference";
    add_setting(app, setting, member);
  });
  add_range("--zero-time", trace.zero_time, "A:B, the seconds from which --zero takes its heights");
}

}  // namespace beadloop
