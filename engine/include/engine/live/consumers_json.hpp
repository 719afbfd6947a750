#pragma once

#include "engine/live/settings_json.hpp"
#include "rt/publisher.hpp"

namespace beadloop {

/// A list of their settings, each with its number as `consumer`.
inline nlohmann::json consumers_json(std::span<const std::shared_ptr<Outlet>> outlets) {
  nlohmann::json list = nlohmann::json::array();
  for (const std::shared_ptr<Outlet>& outlet : outlets)
    list.emplace_back(json_of(outlet->settings))["consumer"] = outlet->id;
  return list;
}

}  // namespace beadloop
