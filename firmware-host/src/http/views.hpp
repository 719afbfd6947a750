#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/live/experiment.hpp"
#include "engine/live/history.hpp"
#include "engine/live/timeline.hpp"

namespace beadloop {

// A run as JSON. docs/generated/routes.md has the keys.

nlohmann::json status_view(Experiment& experiment);
nlohmann::json beads_view(const Session& session);
nlohmann::json camera_view(const std::vector<Knob>& knobs);
/// Throws InputError if the bead has no table.
nlohmann::json table_view(const RunSetup& setup, std::uint32_t bead);
nlohmann::json allan_view(std::span<const History::Row> rows);
nlohmann::json timeline_view(const Timeline::View& view);
nlohmann::json notes_view(const std::vector<Note>& notes);
nlohmann::json recording_view(const Recorder& recorder);
nlohmann::json calibration_view(const Experiment::Calibrated& calibrated);

}  // namespace beadloop
