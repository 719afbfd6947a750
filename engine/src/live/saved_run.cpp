#include "engine/live/saved_run.hpp"

#include <algorithm>
#include <boost/crc.hpp>

#include "engine/live/settings_json.hpp"

namespace beadloop {
namespace {

using nlohmann::json;

constexpr const char* kStateFormat = "beadloop state";
constexpr int kStateVersion = 1;

// The parts of a provenance. Files hold these names, and messages show them.
constexpr const char* kImage = "the image's size or scale";
constexpr const char* kTracking = "[tracking] or its file";
constexpr const char* kSimulator = "[simulator]";
constexpr const char* kOutput = "[output]";
constexpr const char* kConsumers = "[[consumer]]";
constexpr const char* kCamera = "[camera]";
constexpr const char* kRecording = "[data]";

/// Only those that are not at their defaults, so that a release with one more setting has the same checksum.
template <class Settings>
json given_of(const Settings& settings) {
  json given = json_of(settings);
  const json defaults = json_of(Settings());
  for (const auto& item : defaults.items()) {
    if (given[item.key()] == item.value()) given.erase(item.key());
  }
  return given;
}

bool differ(const Provenance& saved, const Provenance& now, const char* part) {
  const auto then = saved.checksums.find(part);
  return then == saved.checksums.end() || then->second != now.checksums.at(part);
}

// Both directions go through these lists, so that they cannot differ.

void for_each_plain_key(auto& saved, const auto& visit) {
  visit("provenance", saved.provenance.checksums);
  visit("configured_consumers", saved.provenance.configured_consumers);
  visit("drift_um", saved.references.drift_um);
  visit("creep_um", saved.references.creep_um);
  visit("next_bead", saved.next_bead);
  visit("next_consumer", saved.next_consumer);
  visit("camera_changes", saved.knobs);
}

void for_each_key_of_origin(auto& origin, const auto& visit) {
  visit("bead", origin.id);
  visit("base_um", origin.base_um);
  visit("origin_um", origin.origin_um);
  visit("origin_drift_um", origin.origin_drift_um);
  visit("scatter_um2", origin.scatter_um2);
  visit("learnt", origin.learnt);
  visit("seen", origin.seen);
  visit("standing", origin.standing);
}

void read_into(auto& value, const json& stored) {
  stored.get_to(value);
}

/// JSON has null for NaN, which is the z of a bead without a calibration.
void read_into(Triple& um, const json& stored) {
  for (std::size_t axis = 0; axis < um.size(); ++axis)
    um[axis] = stored.at(axis).is_null() ? kUnknown : stored.at(axis).get<double>();
}

}  // namespace

Provenance Provenance::of(const RunSettings& run, const ImageFormat& format) {
  json tracking = {run.source.roi_px, run.source.filters.specs};
  if (!run.source.file().empty()) {
    const Calibration beads = run.source.load(format, {});
    tracking.push_back(beads.id);
    for (const Point& place : beads.beads) tracking.push_back({place.x_px, place.y_px});
  }
  json consumers = json::array();
  for (const ConsumerSettings& consumer : run.consumers) consumers.push_back(given_of(consumer));
  const std::map<std::string, json> parts{
      {kImage,
       {format.width, format.height, pixel_bytes(format.type), run.camera.left.value_or(0),
        run.camera.top.value_or(0), run.sample_pixel_um()}},
      {kTracking, tracking},
      {kSimulator, run.source.is_empty() ? given_of(run.simulator) : json()},
      {kOutput, given_of(run.output)},
      {kConsumers, consumers},
      {kCamera, {given_of(run.camera), run.fps, run.instrument.physics.magnet_mm}},
      {kRecording, {run.data.record, run.data.pixels}}};
  Provenance provenance{.configured_consumers = static_cast<int>(run.consumers.size())};
  for (const auto& [name, part] : parts) {
    boost::crc_32_type crc;
    const std::string text = text_of(part);
    crc.process_bytes(text.data(), text.size());
    provenance.checksums[name] = crc.checksum();
  }
  return provenance;
}

SavedRun SavedRun::of(const Session::Present& present, const Provenance& provenance) {
  const RunState& state = present.state;
  SavedRun saved{provenance,      state.setup, present.references,  state.removed,
                 state.next_bead, {},          state.next_consumer, state.knobs};
  for (const std::shared_ptr<Outlet>& outlet : state.outlets) saved.consumers[outlet->id] = outlet->settings;
  if (state.recorder) saved.recording = {state.recording_name, state.recorder->wants_pixels()};
  return saved;
}

std::string SavedRun::to_json(const CalibrationNumbers& numbers) const {
  json all{{"format", kStateFormat}, {"format_version", kStateVersion}};
  const auto into = [](json& object) {
    return [&object](const char* key, const auto& value) { object[key] = value; };
  };
  for_each_plain_key(*this, into(all));
  all["origins"] = all["removed"] = all["consumers"] = json::array();
  for (const DriftFollower::Origin& origin : references.origins)
    for_each_key_of_origin(origin, into(all["origins"].emplace_back()));
  for (const Point& place : removed) all["removed"].push_back(json::array({place.x_px, place.y_px}));
  for (const auto& [id, settings] : consumers)
    all["consumers"].push_back({{"consumer", id}, {"settings", json_of(settings)}});
  all["recording"] = recording ? json{{"name", recording->name}, {"pixels", recording->pixels}} : json();
  return setup_to_json(setup, numbers, text_of(all));
}

SavedRun SavedRun::from_json(
    std::string_view text,
    const std::function<CalibrationNumbers::Shared(std::uint32_t)>& calibration_of) try {
  const json all = json::parse(text);
  if (all.at("format") != kStateFormat) throw InputError("is not the state of a run");
  if (const int version = all.at("format_version"); version != kStateVersion)
    throw InputError("has format version {}, and this beadloop reads {}", version, kStateVersion);
  SavedRun saved;
  saved.setup = setup_from_json(text, calibration_of);
  const auto from = [](const json& object) {
    return [&object](const char* key, auto& value) { read_into(value, object.at(key)); };
  };
  for_each_plain_key(saved, from(all));
  for (const json& origin : all.at("origins"))
    for_each_key_of_origin(saved.references.origins.emplace_back(), from(origin));
  for (const json& place : all.at("removed")) saved.removed.push_back({place.at(0), place.at(1)});
  for (const json& consumer : all.at("consumers"))
    saved.consumers[consumer.at("consumer").get<int>()] =
        settings_from<ConsumerSettings>(consumer.at("settings"));
  if (const json& own = all.at("recording"); !own.is_null())
    saved.recording = {own.at("name"), own.at("pixels")};
  if (!saved.setup.beads.empty() && saved.next_bead <= saved.setup.beads.back().id)
    throw InputError("is damaged: its next bead has a number that is in use");
  return saved;
} catch (const json::exception& error) {
  throw InputError("is damaged: {}", error.what());
}

std::string SavedRun::obstacle(const Provenance& now) const {
  for (const char* part : {kImage, kTracking, kSimulator, kOutput}) {
    if (differ(provenance, now, part)) return part;
  }
  return {};
}

void SavedRun::yield_to(const RunSettings& run, const Provenance& now) {
  if (differ(provenance, now, kCamera)) knobs.clear();
  if (differ(provenance, now, kRecording))
    recording = run.data.record ? std::optional(Recording{kRecordingName, run.data.pixels}) : std::nullopt;
  if (!differ(provenance, now, kConsumers)) return;
  const std::map<int, ConsumerSettings> earlier = std::exchange(consumers, {});
  for (int id = 0; id < now.configured_consumers; ++id) consumers[id] = run.consumers[id];
  next_consumer = std::max(next_consumer, now.configured_consumers);
  for (const auto& [id, settings] : earlier) {
    if (id >= provenance.configured_consumers)
      consumers[id < now.configured_consumers ? next_consumer++ : id] = settings;
  }
}

}  // namespace beadloop
