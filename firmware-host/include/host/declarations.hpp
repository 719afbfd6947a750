// What a user can give the program, as it is declared. The manual's references are written from this.
#pragma once

#include "engine/live/settings_json.hpp"

namespace beadloop {

/// A flag, a key or a field of a request.
struct DeclaredSetting {
  std::string name;
  /// The values that it takes, in words.
  std::string takes;
  /// Empty if it has none, or if its meaning tells it.
  std::string by_default;
  std::string meaning;
};

/// A command, a table of a configuration or a route.
struct Declared {
  std::string name;
  std::string meaning;
  std::vector<DeclaredSetting> settings;
  std::string example;
};

std::vector<Declared> declared_commands();
/// [camera] is there once for each driver.
std::vector<Declared> declared_tables();
std::vector<Declared> declared_routes();

/// `member` must still have its default.
template <class Member>
DeclaredSetting declared_setting(const Setting& setting, const Member& member) {
  DeclaredSetting declared{setting.name, SettingType<Member>::wanted(setting), "", setting.meaning};
  if constexpr (std::same_as<Member, bool>) {
    declared.by_default = member ? "true" : "false";
  } else if constexpr (std::is_arithmetic_v<Member>) {
    if (setting.allows(member)) declared.by_default = fmt::format("{:.10g}", static_cast<double>(member));
  } else if constexpr (std::same_as<Member, std::string>) {
    if (!member.empty()) declared.by_default = '"' + member + '"';
  }
  return declared;
}

template <class Settings>
std::vector<DeclaredSetting> declared_settings(const Settings& defaults) {
  std::vector<DeclaredSetting> all;
  for_each_setting(defaults, [&](const Setting& setting, const auto& member) {
    all.push_back(declared_setting(setting, member));
  });
  return all;
}

}  // namespace beadloop
