#pragma once

#include <nlohmann/json.hpp>

#include "core/setting.hpp"

namespace beadloop {

inline Value value_of(const nlohmann::json& given) {
  if (given.is_boolean()) return {given.get<bool>()};
  if (given.is_number()) return {given.get<double>()};
  if (given.is_string()) return {given.get<std::string>()};
  if (!given.is_array()) return {};
  std::vector<Value> items;
  for (const nlohmann::json& item : given) items.push_back(value_of(item));
  return {std::move(items)};
}

/// They are read in the order of their declaration, and a key that is null keeps its default. Throws
/// InputError, naming the key, for any that is unknown or bad.
template <class Settings>
Settings settings_from(const nlohmann::json& object, Settings settings = {}) {
  if (!object.is_object()) throw InputError("expected a JSON object, with the keys {}", names_of(settings));
  for (const auto& item : object.items())
    with_setting(settings, item.key(), [](const Setting&, const auto&) {});
  for_each_setting(settings, [&](const Setting& setting, auto& member) {
    const auto given = object.find(setting.name);
    if (given != object.end() && !given->is_null()) assign(setting, member, value_of(*given));
  });
  return settings;
}

/// One that is optional and not given is null.
template <class Settings>
nlohmann::json json_of(const Settings& settings) {
  nlohmann::json object = nlohmann::json::object();
  for_each_setting(settings, [&](const Setting& setting, const auto& member) {
    if constexpr (requires { member.has_value(); }) {
      object[setting.name] = member ? nlohmann::json(*member) : nlohmann::json();
    } else {
      object[setting.name] = member;
    }
  });
  return object;
}

/// Empty text is null.
inline nlohmann::json or_null(const std::string& text) {
  return text.empty() ? nlohmann::json() : nlohmann::json(text);
}

/// Text that is not UTF-8, as a file's name may be, is mended.
inline std::string text_of(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace beadloop
