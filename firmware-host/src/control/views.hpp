#pragma once

#include <nlohmann/json_fwd.hpp>

#include "control/experiment.hpp"
#include "control/history.hpp"

namespace beadloop {

// A run as JSON. docs/control.md has the keys.

nlohmann::json status_view(Experiment& experiment, const std::string& camera, std::int64_t now_ns);
nlohmann::json beads_view(const Session& session);
nlohmann::json camera_view(const std::vector<Knob>& knobs);
/// Throws InputError if the bead has no table.
nlohmann::json table_view(const RunSetup& setup, std::uint32_t bead);
nlohmann::json allan_view(std::span<const History::Row> rows);
nlohmann::json consumers_view(const Session::State& state);
nlohmann::json recording_view(const Recorder& recorder);
nlohmann::json calibration_view(const Experiment::Calibrated& calibrated);

/// Text that is not UTF-8, as a file's name may be, is mended.
std::string text_of(const nlohmann::json& value);

/// What a recording keeps beside a set-up.
std::string context_of(const Config& config, const std::string& camera, const Session::State& state,
                       std::int64_t now_ns);

}  // namespace beadloop
