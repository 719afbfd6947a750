#include "setup_json.hpp"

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
  for_each_method_number(s.method, [&](const char* key, auto& value, auto, auto) { visit(key, value); });
  visit("radial_weights", s.method.radial_weights);
  visit("formula", s.method.formula);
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

void check_stored(const RunSetup& setup) {
  check_image_size(setup.format.width, setup.format.height);
  for_each_method_number(setup.method, [](const char* key, auto value, auto lowest, auto highest) {
    if (value < lowest || value > highest) throw InputError("its setting {} is out of range", key);
  });
  const TrackedBead* before = nullptr;
  for (const TrackedBead& bead : setup.beads) {
    if (bead.model >= std::ssize(setup.calibration->models))
      throw InputError("a bead's model is not in its calibration");
    if (before != nullptr && (before->id >= bead.id || (before->model < 0 && bead.model >= 0)))
      throw InputError("its beads are out of order");
    if (std::max({std::abs(bead.home.x_px), std::abs(bead.home.y_px), std::abs(bead.start.x_px),
                  std::abs(bead.start.y_px)}) > 2 * kMostSidePx)
      throw InputError("its bead {} is outside the image", bead.id);
    before = &bead;
  }
}

}  // namespace

std::string setup_to_json(const RunSetup& setup, std::uint32_t calibration_number,
                          const std::string& context) {
  json all = json::parse(context);
  for_each_key(setup, writing(all));
  all["calibration"] = calibration_number;
  all["pixel_bytes"] = pixel_bytes(setup.format.type);
  all["full_scale"] = setup.format.full_scale;
  all["method"] = setup.method.name();
  all["parameters"] = all["beads"] = json::array();
  for (const Parameter& p : setup.method.parameters)
    all["parameters"].push_back({{"name", p.name}, {"start", p.start}});
  for (const TrackedBead& bead : setup.beads)
    for_each_key_of_bead(bead, writing(all["beads"].emplace_back()));
  return all.dump();
}

RunSetup setup_from_json(std::string_view text, std::uint32_t calibration_number,
                         std::shared_ptr<const Calibration> calibration) {
  try {
    const json all = json::parse(text);
    RunSetup setup;
    if (!calibration || all.at("calibration") != calibration_number) return setup;
    for_each_key(setup, reading(all));
    const int bytes = all.at("pixel_bytes");
    setup.format.type = bytes == 1 ? PixelType::u8 : (bytes == 2 ? PixelType::u16 : PixelType::f32);
    // JSON has no infinity.
    if (!all.at("full_scale").is_null()) setup.format.full_scale = all.at("full_scale");
    setup.method.kind = parse_method(all.at("method"));
    for (const json& p : all.at("parameters"))
      setup.method.parameters.push_back({p.at("name"), p.at("start")});
    for (const json& bead : all.at("beads")) for_each_key_of_bead(setup.beads.emplace_back(), reading(bead));
    setup.calibration = std::move(calibration);
    check_stored(setup);
    return setup;
  } catch (const json::exception& error) {
    throw InputError("its settings cannot be read: {}", error.what());
  }
}

}  // namespace beadloop
