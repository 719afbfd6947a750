#include "host/declarations.hpp"

#include "cli/commands.hpp"

namespace beadloop {
namespace {

/// CLI11 writes a flag's type, and then what each of its checks allows, with colons between.
std::string values_of(const CLI::Option& option) {
  if (option.get_expected_max() == 0) return "no value";
  const std::string type = option.get_type_name();
  const std::size_t colon = type.find(':');
  if (colon != std::string::npos) return type.substr(colon + 1);
  return type == "TEXT" ? "text" : "a number";
}

void add_flags(const CLI::App& app, std::vector<DeclaredSetting>& flags) {
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_name() == "--help") continue;
    const std::string by_default = option->get_expected_max() == 0 ? "" : option->get_default_str();
    flags.push_back({option->get_name(), values_of(*option), option->get_required() ? "required" : by_default,
                     option->get_description()});
  }
}

}  // namespace

std::vector<Declared> declared_commands() {
  const std::unique_ptr<const CLI::App> root = program();
  std::vector<Declared> commands;
  for (const CLI::App* app : root->get_subcommands({})) {
    Declared& command = commands.emplace_back(Declared{app->get_name(), app->get_description()});
    command.example = app->get_footer().substr(kExampleHeading.size());
    add_flags(*app, command.settings);
    for (const CLI::App* group : app->get_subcommands({})) add_flags(*group, command.settings);
  }
  return commands;
}

}  // namespace beadloop
