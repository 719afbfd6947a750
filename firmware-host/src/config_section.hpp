#pragma once

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/error.hpp"

namespace beadloop {

/// One table of a configuration. It remembers which keys were asked for, so that any other can be refused.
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

  void read(const char* key, std::vector<std::string>& values) {
    const std::string wanted = "a list of texts in quotes";
    for (const toml::node& item : list(key, wanted))
      values.push_back(value_of<std::string>(item, key, wanted));
  }

  template <class Number>
  void read(const char* key, Number& value, Number lowest, Number highest) {
    const std::string wanted = fmt::format(
        "a {} from {} to {}", std::is_integral_v<Number> ? "whole number" : "number", lowest, highest);
    const toml::node* node = read_as(key, value, wanted);
    const bool inside = value >= lowest && value <= highest;
    if (node != nullptr && !inside) refuse(*node, key, wanted);
  }

  template <class Number>
  void read(const char* key, std::optional<Number>& value, Number lowest, Number highest) {
    Number given{};
    read(key, given, lowest, highest);
    if (table_ != nullptr && table_->contains(key)) value = given;
  }

  template <class Number>
  void read(const char* key, std::vector<Number>& values, Number lowest, Number highest) {
    const std::string wanted = fmt::format("a list of numbers from {} to {}", lowest, highest);
    for (const toml::node& item : list(key, wanted)) {
      const Number value = values.emplace_back(value_of<Number>(item, key, wanted));
      if (!(value >= lowest && value <= highest)) refuse(item, key, wanted);
    }
  }

  /// For a table whose keys are the user's own. They are sorted by name.
  [[nodiscard]] std::vector<std::string> keys() const {
    std::vector<std::string> names;
    if (table_ == nullptr) return names;
    for (const auto& entry : *table_) names.emplace_back(entry.first.str());
    return names;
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

  const toml::array& list(const char* key, const std::string& wanted) {
    static const toml::array none;
    const toml::node* node = find(key);
    if (node != nullptr && !node->is_array()) refuse(*node, key, wanted);
    return node == nullptr ? none : *node->as_array();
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

}  // namespace beadloop
