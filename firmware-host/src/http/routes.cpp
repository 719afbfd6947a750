#include "http/routes.hpp"

#include <fmt/ranges.h>

#include <sstream>

#include "http/page.hpp"
#include "http/route.hpp"

namespace beadloop {
namespace {

using nlohmann::json;

Routes all_routes() {
  Routes routes = tracking_routes();
  std::ranges::move(rig_routes(), std::back_inserter(routes));
  return routes;
}

json parsed(const std::string& text) {
  // Copying a deeply nested value would overflow the stack.
  const auto shallow = [](int depth, json::parse_event_t, json&) {
    return depth < 8 ? true : throw InputError("the body is nested too deeply");
  };
  try {
    return text.empty() ? json::object() : json::parse(text, shallow);
  } catch (const json::exception& error) {
    throw InputError("the body is not JSON: {}", error.what());
  }
}

/// The number that stands for N, or 0 if the route has none. Nothing if the path is not the route's.
std::optional<std::uint32_t> number_for(std::string_view route_path, std::string_view path) {
  // Any number of so many digits fits in 32 bits.
  constexpr std::size_t kMostDigits = 9;
  const bool numbered = route_path.ends_with("/N");
  const std::string start =
      fmt::format("/api/{}", route_path.substr(0, route_path.size() - (numbered ? 1 : 0)));
  if (!path.starts_with(start)) return std::nullopt;
  const std::string digits(path.substr(start.size()));
  if (digits.empty() == numbered || digits.size() > kMostDigits ||
      digits.find_first_not_of("0123456789") != std::string::npos)
    return std::nullopt;
  return numbered ? static_cast<std::uint32_t>(std::stoul(digits)) : 0;
}

}  // namespace

json query_of(const Call& call) {
  json object = json::object();
  std::istringstream items(call.query.substr(call.query.empty() ? 0 : 1));
  for (std::string key, value; std::getline(items, key, '=') && std::getline(items, value, '&');) {
    char* end = nullptr;
    const double number = std::strtod(value.c_str(), &end);
    object[key].push_back(value.empty() || *end != '\0' ? NAN : number);
  }
  for (const auto& item : object.items()) {
    json& values = item.value();
    if (values.size() == 1 && item.key() != kBeadsSetting.name) values = values[0].get<double>();
  }
  return object;
}

Response Response::error(int status, const std::string& cause) {
  return {status, text_of({{"error", cause}}) + '\n'};
}

std::vector<Declared> declared_routes() {
  std::vector<Declared> all;
  for (const Route& each : all_routes())
    all.push_back({std::string(each.name), std::string(each.meaning), each.fields});
  return all;
}

HttpServer::Handler routes_for(Experiment& experiment, const Traces& traces) {
  return [&experiment, &traces, routes = all_routes()](const Request& request) -> Response {
    if (request.method == "GET" && is_of_the_page(request.path)) return page_file(request.path);
    std::vector<std::string_view> methods;
    for (const Route& each : routes) {
      const std::size_t space = each.name.find(' ');
      const std::optional<std::uint32_t> id = number_for(each.name.substr(space + 1), request.path);
      if (!id || methods.emplace_back(each.name.substr(0, space)) != request.method) continue;
      try {
        Call call{experiment, traces, request.query, parsed(request.body), *id, request.received};
        return each.respond(call);
      } catch (const std::exception& error) {
        if (dynamic_cast<const Stopped*>(&error) != nullptr) return Response::error(409, error.what());
        return Response::error(dynamic_cast<const InputError*>(&error) != nullptr ? 400 : 503, error.what());
      }
    }
    if (methods.empty()) return Response::error(404, "there is no route " + request.path);
    return Response::error(405, fmt::format("{} takes {}", request.path, fmt::join(methods, " or ")));
  };
}

}  // namespace beadloop
