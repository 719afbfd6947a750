#include "formats/settings_log.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace beadloop {
namespace {

/// JSON has no NaN.
double positive_or_unknown(const nlohmann::json& all, const char* key) {
  const double value = all.value(key, 0.0);
  return value > 0 ? value : kUnknown;
}

std::string with_settings(const std::string& text, const StoredSettings& settings, bool with_calibrations) {
  nlohmann::json all = nlohmann::json::parse(text);
  all["exposure_s"] = std::fmax(settings.exposure_s, 0);
  all["pixel_um"] = std::fmax(settings.pixel_um, 0);
  all["axial_scale"] = settings.axial_scale;
  std::map<std::uint32_t, std::size_t> places;
  for (const nlohmann::json& bead : all["beads"]) places.emplace(bead.at("bead"), places.size());
  for (const auto& [id, bead] : settings.beads) {
    nlohmann::json& own = places.contains(id) ? all["beads"][places[id]] : all["beads"].emplace_back();
    own["bead"] = id;
    own["zero_um"] = bead.zero_um;
    own["reference"] = bead.reference;
    if (with_calibrations) own["calibration"] = bead.calibration;
  }
  return all.dump();
}

}  // namespace

StoredSettings StoredSettings::of(std::string_view text) try {
  const nlohmann::json all = nlohmann::json::parse(text);
  StoredSettings settings{positive_or_unknown(all, "exposure_s"), positive_or_unknown(all, "pixel_um"),
                          all.at("axial_scale"), all.value("calibration", 0U)};
  for (const nlohmann::json& bead : all.at("beads"))
    settings.beads[bead.at("bead")] = {bead.at("zero_um"), bead.at("reference"),
                                       bead.value("calibration", settings.calibration)};
  return settings;
} catch (const nlohmann::json::exception& error) {
  throw InputError("its settings cannot be read: {}", error.what());
}

void StoredSettings::apply_to(TraceFrame& frame) const {
  frame.exposure_s = exposure_s;
  frame.pixel_um = pixel_um;
  frame.axial_scale = axial_scale;
  for (TraceRow& row : frame.rows) {
    const auto found = beads.find(row.bead);
    if (found == beads.end()) continue;
    row.zero_um = found->second.zero_um;
    row.reference = found->second.reference;
    row.calibration = found->second.calibration;
  }
}

bool StoredSettings::corrects() const {
  return axial_scale != 1 || std::ranges::any_of(beads, [](const auto& bead) {
           return bead.second.reference || bead.second.zero_um != 0;
         });
}

bool SettingsLog::take(const TraceFrame& frame) {
  bool changed = false;
  const auto set = [&](auto& own, auto value) {
    changed = changed || (own != value && !(std::isnan(1.0 * own) && std::isnan(1.0 * value)));
    own = value;
  };
  set(now_.exposure_s, frame.exposure_s);
  set(now_.pixel_um, frame.pixel_um);
  set(now_.axial_scale, frame.axial_scale);
  for (const TraceRow& row : frame.rows) {
    StoredSettings::Bead& bead = now_.beads[row.bead];
    set(bead.zero_um, row.zero_um);
    set(bead.reference, row.reference);
    set(bead.calibration, row.calibration);
  }
  return changed;
}

std::size_t SettingsLog::add(const TraceFrame& frame) {
  if (is_own_) {
    if (take(frame) || texts_.empty()) texts_.push_back(with_settings(R"({"beads": []})", now_, true));
    return texts_.size() - 1;
  }
  if (std::exchange(index_, frame.settings_index) != frame.settings_index) {
    now_ = {};
    take(frame);
    texts_[frame.settings_index] = with_settings(texts_[frame.settings_index], now_, false);
  }
  return frame.settings_index;
}

}  // namespace beadloop
