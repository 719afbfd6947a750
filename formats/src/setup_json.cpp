#include "formats/setup_json.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace beadloop {
namespace {

using nlohmann::json;

// Both directions go through these lists, so that they cannot differ.

void for_each_key(auto& s, const auto& visit) {
  visit("generation", s.generation);
  visit("tracker", s.tracker);
  visit("width", s.format.width);
  visit("height", s.format.height);
  visit("pixel_um", s.pixel_um);
  visit("axial_scale", s.axial_scale);
  visit("exposure_s", s.exposure_s);
  for_each_setting(s.method, [&](const Setting& setting, auto& value) { visit(setting.name, value); });
}

void for_each_key_of_bead(auto& bead, const auto& visit) {
  visit("bead", bead.id);
  visit("x_px", bead.home.x_px);
  visit("y_px", bead.home.y_px);
  visit("start_x_px", bead.start.x_px);
  visit("start_y_px", bead.start.y_px);
  visit("model", bead.model);
  visit("reference", bead.reference);
  visit("zero_um", bead.zero_um);
}

auto writing(json& object) {
  return [&object](const char* key, const auto& value) { object[key] = value; };
}

auto reading(const json& object) {
  return [&object](const char* key, auto& value) { object.at(key).get_to(value); };
}

/// Each once, and the newest last.
std::vector<CalibrationNumbers::Shared> calibrations_of(const RunSetup& setup) {
  std::vector<CalibrationNumbers::Shared> used;
  for (const TrackedBead& bead : setup.beads) {
    if (bead.calibration && bead.calibration != setup.calibration &&
        std::ranges::count(used, bead.calibration) == 0)
      used.push_back(bead.calibration);
  }
  if (setup.calibration) used.push_back(setup.calibration);
  return used;
}

void check_stored(const RunSetup& setup) {
  check_image_size(setup.format.width, setup.format.height);
  check_numbers(setup.method);
  const TrackedBead* before = nullptr;
  for (const TrackedBead& bead : setup.beads) {
    if (bead.calibration && bead.model >= std::ssize(bead.calibration->models))
      throw InputError("a bead's model is not in its calibration");
    if (before != nullptr && before->id >= bead.id) throw InputError("its beads are out of order");
    if (std::max({std::abs(bead.home.x_px), std::abs(bead.home.y_px), std::abs(bead.start.x_px),
                  std::abs(bead.start.y_px)}) > 2 * kMostSidePx)
      throw InputError("its bead {} is outside the image", bead.id);
    before = &bead;
  }
  for (const CalibrationNumbers::Shared& calibration : calibrations_of(setup)) {
    if (calibration->roi_px != setup.calibration->roi_px)
      throw InputError("its calibrations differ in their regions");
    require_same_filters(calibration->filters, setup.calibration->filters);
  }
}

}  // namespace

void CalibrationNumbers::number_those_of(
    const RunSetup& setup, const std::function<void(std::uint32_t, const Calibration&)>& store) {
  for (const Shared& calibration : calibrations_of(setup)) {
    if (number_of(calibration) != 0) continue;
    store(last_ + 1, *calibration);
    add(last_ + 1, calibration);
  }
  keep_those_of(setup);
}

void CalibrationNumbers::add(std::uint32_t number, Shared calibration) {
  all_[number] = std::move(calibration);
  last_ = std::max(last_, number);
}

void CalibrationNumbers::keep_those_of(const RunSetup& setup) {
  const std::vector<Shared> used = calibrations_of(setup);
  std::erase_if(all_, [&](const auto& entry) { return std::ranges::count(used, entry.second) == 0; });
}

std::uint32_t CalibrationNumbers::number_of(const Shared& calibration) const {
  const auto found = std::ranges::find(all_, calibration, [](const auto& entry) { return entry.second; });
  return found == all_.end() ? 0 : found->first;
}

std::string setup_to_json(const RunSetup& setup, const CalibrationNumbers& numbers,
                          const std::string& context) {
  json all = json::parse(context);
  for_each_key(setup, writing(all));
  all["fresh_tracker"] = setup.fresh_tracker;
  all["calibration"] = numbers.number_of(setup.calibration);
  all["pixel_bytes"] = pixel_bytes(setup.format.type);
  all["full_scale"] = setup.format.full_scale;
  all["method"] = setup.method.name();
  all["parameters"] = all["beads"] = json::array();
  for (const Parameter& p : setup.method.parameters)
    all["parameters"].push_back({{"name", p.name}, {"start", p.start}});
  for (const TrackedBead& bead : setup.beads) {
    json& own = all["beads"].emplace_back();
    for_each_key_of_bead(bead, writing(own));
    if (bead.calibration && bead.calibration != setup.calibration)
      own["calibration"] = numbers.number_of(bead.calibration);
  }
  return all.dump(-1, ' ', false, json::error_handler_t::replace);
}

RunSetup setup_from_json(std::string_view text,
                         const std::function<CalibrationNumbers::Shared(std::uint32_t)>& calibration_of) {
  try {
    const json all = json::parse(text);
    RunSetup setup;
    for_each_key(setup, reading(all));
    // Releases that do not say started every tracker afresh.
    setup.fresh_tracker = all.value("fresh_tracker", setup.tracker);
    const int bytes = all.at("pixel_bytes");
    setup.format.type = bytes == 1 ? PixelType::u8 : (bytes == 2 ? PixelType::u16 : PixelType::f32);
    // JSON has no infinity.
    if (!all.at("full_scale").is_null()) setup.format.full_scale = all.at("full_scale");
    setup.method.kind = parse_method(all.at("method"));
    for (const json& p : all.at("parameters"))
      setup.method.parameters.push_back({p.at("name"), p.at("start")});
    const std::uint32_t newest = all.at("calibration");
    setup.calibration = calibration_of(newest);
    for (const json& own : all.at("beads")) {
      TrackedBead& bead = setup.beads.emplace_back();
      for_each_key_of_bead(bead, reading(own));
      if (bead.model < 0) continue;
      bead.calibration = calibration_of(own.value("calibration", newest));
      if (!bead.calibration) setup.calibration = nullptr;
    }
    for (TrackedBead& bead : setup.beads) {
      if (!setup.calibration) bead.calibration = nullptr;
    }
    check_stored(setup);
    return setup;
  } catch (const json::exception& error) {
    throw InputError("its settings cannot be read: {}", error.what());
  }
}

}  // namespace beadloop
