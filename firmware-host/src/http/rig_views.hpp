#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/live/experiment.hpp"

namespace beadloop {

// The axes and what moves them, as JSON. docs/axes.md and docs/protocols.md have the keys.

/// Each axis's position.
nlohmann::json axes_view(Rig& rig);
nlohmann::json regulator_view(const Regulator::Status& status);
nlohmann::json plan_view(const ProtocolPlan& plan);
nlohmann::json protocol_view(const std::optional<ProtocolRunner::Status>& status);
/// Their part of a run's status.
nlohmann::json rig_status_view(Experiment& experiment);

}  // namespace beadloop
