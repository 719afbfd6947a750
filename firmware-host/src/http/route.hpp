// Declaring a route. Its request is read, checked and documented from one declaration.
#pragma once

#include <functional>

#include "host/declarations.hpp"
#include "http/call.hpp"

namespace beadloop {

struct Route {
  /// As in "DELETE beads/N": the method, and the path under /api/. A last N stands for a number.
  std::string_view name;
  /// What it does and answers, for the manual.
  std::string_view meaning;
  std::function<Response(Call&)> respond;
  std::vector<DeclaredSetting> fields;
};

using Routes = std::vector<Route>;

/// For looking at a run, and for what it tracks, sends and records.
Routes tracking_routes();
/// For the axes, the locks and the protocols.
Routes rig_routes();

/// `answer` gives JSON, a Response, or nothing if it has nothing to tell.
Response response_of(const auto& answer) {
  if constexpr (std::same_as<decltype(answer()), Response>) {
    return answer();
  } else if constexpr (std::is_void_v<decltype(answer())>) {
    answer();
    return {200, "{}\n"};
  } else {
    return {200, text_of(answer()) + '\n'};
  }
}

/// One that takes nothing, or whose keys are the user's own.
Route route(std::string_view name, std::string_view meaning, auto handler) {
  return {name, meaning, [handler](Call& call) { return response_of([&] { return handler(call); }); }};
}

/// One whose body, or for GET whose query, is a struct of settings.
template <class Asked>
Route route_taking(std::string_view name, std::string_view meaning, auto handler,
                   const Asked& defaults = {}) {
  const bool in_query = name.starts_with("GET ");
  Route made = route(name, meaning, [handler, defaults, in_query](Call& call) {
    return handler(call, settings_from(in_query ? query_of(call) : call.body, defaults));
  });
  made.fields = declared_settings(defaults);
  return made;
}

template <class Member>
struct OneSetting {
  Setting setting;
  std::optional<Member> value;

  static void declare(auto& s, auto&& visit) { visit(s.setting, s.value); }
};

/// One whose body has just one setting, which must be there.
template <class Member>
Route route_needing(std::string_view name, std::string_view meaning, const Setting& setting, auto handler) {
  const auto with_value = [handler](Call& call, const OneSetting<Member>& given) {
    if (!given.value) throw InputError("'{}' is needed", given.setting.name);
    return handler(call, *given.value);
  };
  return route_taking(name, meaning, with_value, OneSetting<Member>{setting});
}

}  // namespace beadloop
