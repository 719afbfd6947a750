// Settings, each declared once. Its flag, its key, its field in a request, its argument in Python or C and
// its check all come from that declaration.
//
// A struct of settings has their defaults as its members' initialisers, and lists them in a static function:
//
//   static void declare(auto& s, auto&& visit) { visit({"ttl", 0, 255, "What it means"}, s.ttl); }
//
// A member is a number, a bool or a string, or an optional or a vector of those.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/error.hpp"

namespace beadloop {

struct Setting {
  /// For text, or true and false.
  constexpr Setting(const char* own_name, const char* own_meaning) : name(own_name), meaning(own_meaning) {}
  constexpr Setting(const char* own_name, double own_min, double own_max, const char* own_meaning)
      : name(own_name), meaning(own_meaning), min(own_min), max(own_max) {}

  [[nodiscard]] constexpr Setting but_not_zero() const {
    Setting other = *this;
    other.may_be_zero = false;
    return other;
  }
  /// For a command that has its own use for it.
  [[nodiscard]] constexpr Setting meaning_here(const char* own_meaning) const {
    Setting other = *this;
    other.meaning = own_meaning;
    return other;
  }

  /// The one check of a number. NaN fails it.
  [[nodiscard]] constexpr bool allows(double value) const {
    return value >= min && value <= max && (may_be_zero || value != 0);
  }
  /// For people to read.
  [[nodiscard]] std::string range() const {
    return fmt::format("{:.10g} to {:.10g}{}", min, max, may_be_zero ? "" : ", and not 0");
  }

  /// It ends in the unit, if there is one.
  const char* name;
  const char* meaning;
  double min = 0;
  double max = 0;
  bool may_be_zero = true;
};

/// What a user gave for a setting, in whichever language. It holds nothing if no setting could take that.
struct Value {
  std::variant<std::monostate, bool, double, std::string, std::vector<Value>> given;
};

/// How a member of some type is made of a Value, and how to ask for one.
template <class Number>
struct SettingType {
  static std::optional<Number> from(const Value& value, const Setting& setting) {
    const double* number = std::get_if<double>(&value.given);
    if (number == nullptr || !setting.allows(*number) || static_cast<Number>(*number) != *number)
      return std::nullopt;
    return static_cast<Number>(*number);
  }
  static std::string wanted(const Setting& setting) {
    return fmt::format("a {}number from {}", std::is_integral_v<Number> ? "whole " : "", setting.range());
  }
};

template <class Plain>
  requires std::same_as<Plain, bool> || std::same_as<Plain, std::string>
struct SettingType<Plain> {
  static std::optional<Plain> from(const Value& value, const Setting& /*setting*/) {
    const Plain* plain = std::get_if<Plain>(&value.given);
    return plain == nullptr ? std::nullopt : std::optional(*plain);
  }
  static std::string wanted(const Setting& /*setting*/) {
    return std::same_as<Plain, bool> ? "true or false" : "text in quotes";
  }
};

template <class Item>
struct SettingType<std::optional<Item>> : SettingType<Item> {};

template <class Item>
struct SettingType<std::vector<Item>> {
  static std::optional<std::vector<Item>> from(const Value& value, const Setting& setting) {
    const auto* list = std::get_if<std::vector<Value>>(&value.given);
    if (list == nullptr) return std::nullopt;
    std::vector<Item> items;
    for (const Value& each : *list) {
      std::optional<Item> item = SettingType<Item>::from(each, setting);
      if (!item) return std::nullopt;
      items.push_back(std::move(*item));
    }
    return items;
  }
  static std::string wanted(const Setting& setting) {
    return "a list, in which each is " + SettingType<Item>::wanted(setting);
  }
};

/// Throws InputError, with what the setting takes, unless it takes this value. `where` follows its name.
template <class Member>
void assign(const Setting& setting, Member& member, const Value& value, std::string_view where = "") {
  auto taken = SettingType<Member>::from(value, setting);
  if (!taken)
    throw InputError("'{}'{} must be {}", setting.name, where, SettingType<Member>::wanted(setting));
  if constexpr (std::same_as<Member, decltype(taken)>) {
    member = std::move(taken);
  } else {
    member = std::move(*taken);
  }
}

/// The same check, for a number that has its type already.
template <class Number>
void check_setting(const Setting& setting, Number number) {
  assign(setting, number, {static_cast<double>(number)});
}

/// Calls visit(setting, member) for each setting of a struct.
template <class Settings, class Visit>
void for_each_setting(Settings& settings, Visit&& visit) {
  std::remove_const_t<Settings>::declare(
      settings, [&visit](const Setting& setting, auto& member) { visit(setting, member); });
}

/// For people to read.
template <class Settings>
std::string names_of(const Settings& settings) {
  std::string names;
  for_each_setting(settings, [&](const Setting& setting, const auto&) {
    names.append(names.empty() ? "" : ", ").append(setting.name);
  });
  return names;
}

/// Calls visit(setting, member) for the one of this name. Throws InputError, listing them, if there is none.
template <class Settings, class Visit>
void with_setting(Settings& settings, std::string_view name, Visit&& visit) {
  bool known = false;
  for_each_setting(settings, [&](const Setting& setting, auto& member) {
    if (name != setting.name) return;
    known = true;
    visit(setting, member);
  });
  if (!known) throw InputError("unknown setting '{}'; the settings are {}", name, names_of(settings));
}

template <class Settings>
void assign_by_name(Settings& settings, std::string_view name, const Value& value) {
  with_setting(settings, name, [&](const Setting& setting, auto& member) { assign(setting, member, value); });
}

/// Checks those of its settings that are plain numbers.
template <class Settings>
void check_numbers(const Settings& settings) {
  for_each_setting(settings, []<class Member>(const Setting& setting, const Member& member) {
    if constexpr (std::is_arithmetic_v<Member> && !std::same_as<Member, bool>) check_setting(setting, member);
  });
}

}  // namespace beadloop
