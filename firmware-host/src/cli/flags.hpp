#pragma once

#include <CLI/CLI.hpp>

#include "console.hpp"
#include "host/config.hpp"

namespace beadloop {

/// What --help says of a command, besides its flags.
struct Help {
  const char* name;
  const char* summary;
  /// Arguments as a user might give them.
  const char* example;
};

inline constexpr std::string_view kExampleHeading = "Example:\n    ";

/// Adds a command whose options live as long as its action.
template <class Options, class Action>
std::pair<CLI::App*, Options*> add_command(CLI::App& root, const Help& help, Action action) {
  const auto options = std::make_shared<Options>();
  CLI::App* app = root.add_subcommand(help.name, help.summary);
  app->footer(fmt::format("{}beadloop {} {}", kExampleHeading, help.name, help.example));
  return {app->callback([options, action] { action(*options); }), options.get()};
}

/// One whose options are the job that it gives to the engine.
template <class Job>
std::pair<CLI::App*, Job*> add_job(CLI::App& root, const Help& help,
                                   void (*work)(const Job&, const FrontEnd&)) {
  return add_command<Job>(root, help, [work](const Job& job) { work(job, console()); });
}

/// --max-fps for max_fps.
std::string flag_of(const Setting& setting);
/// For flags of which at most one may be given.
CLI::App* add_alternatives(CLI::App* app, const char* heading);
CLI::Validator validator_of(const Setting& setting);

template <class Member>
CLI::Option* add_setting(CLI::App* app, const Setting& setting, Member& member) {
  if constexpr (std::same_as<Member, bool>) {
    return app->add_flag(flag_of(setting), member, setting.meaning);
  } else {
    CLI::Option* option = app->add_option(flag_of(setting), member, setting.meaning)->allow_extra_args(false);
    if (setting.min < setting.max) option->check(validator_of(setting));
    if constexpr (std::is_arithmetic_v<Member>) {
      if (setting.allows(member)) option->capture_default_str();
    }
    return option;
  }
}

/// The one of this name among a struct's settings.
CLI::Option* add_one(CLI::App* app, auto& settings, const char* name) {
  CLI::Option* option = nullptr;
  with_setting(settings, name,
               [&](const Setting& setting, auto& member) { option = add_setting(app, setting, member); });
  return option;
}

void add_all(CLI::App* app, auto& settings) {
  for_each_setting(settings,
                   [&](const Setting& setting, auto& member) { add_setting(app, setting, member); });
}

void add_out(CLI::App* app, std::string& out, const char* meaning);
void add_movie(CLI::App* app, const char* name, MovieSource& movie,
               const char* meaning = "A file, a folder or a quoted pattern");
void add_filters(CLI::App* app, FilterSource& filters);
/// A bead list and a region size, which are both needed, and any filters.
void add_bead_list(CLI::App* app, BeadSource& source);
void add_method(CLI::App* app, MethodSource& method);
void add_scene(CLI::App* app, sim::Settings& scene);
CLI::Option* add_round(CLI::App* app, bool& round);

struct TraceSource;
void add_trace(CLI::App* app, TraceSource& trace);

}  // namespace beadloop
