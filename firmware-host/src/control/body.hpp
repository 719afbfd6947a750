#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace beadloop {

/// A JSON object of a request. Whatever is wrong with it throws InputError, naming the key.
class Body {
 public:
  /// `keys` are all that it may have.
  Body(nlohmann::json object, std::initializer_list<std::string_view> keys) : object_(std::move(object)) {
    if (!object_.is_object())
      throw InputError("expected a JSON object, with the keys {}", fmt::join(keys, ", "));
    for (const auto& item : object_.items()) {
      if (std::ranges::count(keys, item.key()) == 0)
        throw InputError("unknown key '{}'; the keys are {}", item.key(), fmt::join(keys, ", "));
    }
  }

  [[nodiscard]] bool has(const char* key) const { return object_.contains(key) && !object_[key].is_null(); }

  /// Without a default, the key must be there.
  template <class Number>
  [[nodiscard]] Number number(const char* key, Number lowest, Number highest,
                              std::optional<Number> otherwise = {}) const {
    return otherwise && !has(key) ? *otherwise : number_of(at(key), key, lowest, highest);
  }

  [[nodiscard]] std::string text(const char* key, std::optional<std::string> otherwise = {}) const {
    if (otherwise && !has(key)) return *otherwise;
    if (!at(key).is_string()) throw InputError("'{}' must be text", key);
    return at(key);
  }

  [[nodiscard]] bool flag(const char* key) const {
    if (has(key) && !at(key).is_boolean()) throw InputError("'{}' must be true or false", key);
    return has(key) && at(key) == true;
  }

  [[nodiscard]] const nlohmann::json& list(const char* key) const {
    if (!at(key).is_array()) throw InputError("'{}' must be a list", key);
    return at(key);
  }

  template <class Number>
  static Number number_of(const nlohmann::json& value, const std::string& key, Number lowest,
                          Number highest) {
    const double given = value.is_number() ? value.get<double>() : NAN;
    if (!(given >= lowest && given <= highest) || static_cast<Number>(given) != given)
      throw InputError("'{}' must be a {}number from {} to {}", key,
                       std::is_integral_v<Number> ? "whole " : "", lowest, highest);
    return static_cast<Number>(given);
  }

 private:
  [[nodiscard]] const nlohmann::json& at(const char* key) const {
    if (!has(key)) throw InputError("'{}' is needed", key);
    return object_[key];
  }

  nlohmann::json object_;
};

}  // namespace beadloop
