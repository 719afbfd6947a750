#pragma once

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <string>
#include <vector>

#include "host/declarations.hpp"

namespace beadloop {

/// Throws InputError, naming the line.
inline toml::table parse_toml(const std::string& text) try {
  return toml::parse(text);
} catch (const toml::parse_error& error) {
  throw InputError("line {}: {}", error.source().begin.line, error.description());
}

/// One table of a configuration or a protocol. It remembers which keys were asked for, so that any other can
/// be refused.
class Section {
 public:
  /// Each setting that is read is noted in `declared`, if that is given.
  Section(const toml::node* node, std::string name, std::vector<DeclaredSetting>* declared = nullptr)
      : name_(std::move(name)), declared_(declared) {
    if (node == nullptr) return;
    table_ = node->as_table();
    if (table_ == nullptr)
      throw InputError("line {}: write this as a table, {}", node->source().begin.line, name_);
  }

  const toml::node* find(const char* key) {
    known_.emplace_back(key);
    return table_ == nullptr ? nullptr : table_->get(key);
  }

  /// Leaves the member as it is if the key is not there.
  void read(const Setting& setting, auto& member) {
    if (declared_ != nullptr) declared_->push_back(declared_setting(setting, member));
    const toml::node* node = find(setting.name);
    if (node == nullptr) return;
    try {
      assign(setting, member, value_of(*node), " in " + name_);
    } catch (const InputError& error) {
      throw InputError("line {}: {}", node->source().begin.line, error.what());
    }
  }

  void read_all(auto& settings) {
    for_each_setting(settings, [this](const Setting& setting, auto& member) { this->read(setting, member); });
  }

  void read_some(auto& settings, std::initializer_list<const char*> keys) {
    for (const char* key : keys)
      with_setting(settings, key,
                   [this](const Setting& setting, auto& member) { this->read(setting, member); });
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
  static Value value_of(const toml::node& node) {
    if (const auto* flag = node.as_boolean()) return {flag->get()};
    if (const auto* text = node.as_string()) return {text->get()};
    if (const std::optional<double> number = node.value<double>()) return {*number};
    if (!node.is_array()) return {};
    std::vector<Value> items;
    for (const toml::node& item : *node.as_array()) items.push_back(value_of(item));
    return {std::move(items)};
  }

  const toml::table* table_ = nullptr;
  std::string name_;
  std::vector<DeclaredSetting>* declared_;
  std::vector<std::string> known_;
};

}  // namespace beadloop
