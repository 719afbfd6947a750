#pragma once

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

/// The numbers of ?KEY=NUMBER&..., as if they were a body. `beads`, and a key that is repeated, give a list.
nlohmann::json query_of(const Call& call);

/// An object whose keys are the user's own, with a number for each.
inline std::map<std::string, double> numbers_in(const nlohmann::json& object) {
  if (!object.is_object()) throw InputError("expected a JSON object, with a number for each name");
  std::map<std::string, double> numbers;
  for (const auto& item : object.items())
    assign({item.key().c_str(), -1e300, 1e300, ""}, numbers[item.key()], value_of(item.value()));
  return numbers;
}

}  // namespace beadloop
