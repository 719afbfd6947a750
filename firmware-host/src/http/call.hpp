#pragma once

#include <span>

#include "engine/live/experiment.hpp"
#include "engine/live/history.hpp"
#include "engine/live/settings_json.hpp"
#include "engine/live/timeline.hpp"
#include "http/http_server.hpp"

namespace beadloop {

/// What a run remembers for plots.
struct Traces {
  explicit Traces(const Channels& channels) : timeline(channels) {}

  History history;
  Timeline timeline;
};

/// A request, as a route gets it.
struct Call {
  Experiment& experiment;
  const Traces& traces;
  const std::string& query;
  nlohmann::json body;
  /// For a route that ends in a number.
  std::uint32_t id;
  Instant received;
};

struct Route {
  std::string_view method;
  /// One that ends in a slash is followed by a number.
  std::string_view path;
  nlohmann::json (*answer)(Call&);
  /// For a route whose answer is not JSON.
  Response (*respond)(Call&) = nullptr;
};

/// Those of docs/axes.md and docs/protocols.md.
std::span<const Route> rig_routes();

template <class Member>
struct OneSetting {
  Setting setting;
  std::optional<Member> value;

  static void declare(auto& s, auto&& visit) { visit(s.setting, s.value); }
};

/// A request with just one setting. Without a default, it must be there.
template <class Member>
Member only_setting(const nlohmann::json& object, const Setting& setting, std::optional<Member> value = {}) {
  value = settings_from(object, OneSetting<Member>{setting, std::move(value)}).value;
  if (!value) throw InputError("'{}' is needed", setting.name);
  return std::move(*value);
}

/// An object whose keys are the user's own, with a number for each.
inline std::map<std::string, double> numbers_in(const nlohmann::json& object) {
  if (!object.is_object()) throw InputError("expected a JSON object, with a number for each name");
  std::map<std::string, double> numbers;
  for (const auto& item : object.items())
    assign({item.key().c_str(), -1e300, 1e300, ""}, numbers[item.key()], value_of(item.value()));
  return numbers;
}

/// The answer of a route that has nothing to tell.
inline nlohmann::json done() {
  return nlohmann::json::object();
}

}  // namespace beadloop
