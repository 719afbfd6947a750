#include "engine/live/monitor.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop {
namespace {

// Seconds of the fastest camera, for a value that names its frame.
constexpr std::size_t kFrameTimes = 1 << 16;

}  // namespace

void Monitor::Heights::add(double um) {
  if (std::isnan(um)) return;
  ++count;
  sum_um += um;
  lowest_um = std::min(lowest_um, um);
}

void Monitor::Seen::add_last_frame_to(Survey& survey) const {
  if (last.complete_ns <= survey.after_ns || survey.frames == survey.most_frames) return;
  ++survey.frames;
  if (last.drift.beads > 0) survey.drift.add(last.drift.um[2]);
  for (auto& [id, heights] : survey.beads) {
    if (const std::optional<std::size_t> i = setup->find(id))
      heights.add(beads[*i].physical.um[2] + setup->beads[*i].zero_um);
  }
}

Monitor::SurveyPtr Monitor::start_survey(Survey survey) {
  const auto shared = std::make_shared<Guarded<Survey>>(std::move(survey));
  seen_.with([&](Seen& seen) {
    std::erase_if(seen.surveys, [](const auto& other) { return other.expired(); });
    seen.surveys.push_back(shared);
  });
  return shared;
}

std::vector<Monitor::Bead> Monitor::Seen::beads_for(const RunSetup& other) const {
  std::vector<Bead> kept(other.beads.size());
  for (std::size_t i = 0; i < beads.size(); ++i) {
    const std::optional<std::size_t> index = other.find(setup->beads[i].id);
    if (!index) continue;
    const bool is_same = other.beads[*index].has_model_of(setup->beads[i]);
    kept[*index] = is_same ? beads[i] : Bead{.last_valid = beads[i].last_valid};
    kept[*index].physical = physical(other, *index, kept[*index].raw, last.drift);
  }
  return kept;
}

void Monitor::announce(std::shared_ptr<const RunSetup> setup) {
  const std::uint32_t generation = setup->generation;
  seen_.with([&](Seen& seen) { seen.coming[generation] = std::move(setup); });
}

const RunSetup& Monitor::add(const Message& frame) {
  return *seen_.with([&](Seen& seen) {
    if (const auto next = seen.coming.find(frame.report.generation); next != seen.coming.end()) {
      seen.beads = seen.beads_for(*next->second);
      seen.setup = std::move(next->second);
      seen.coming.erase(seen.coming.begin(), std::next(next));
    }
    const std::int64_t interval_ns =
        seen.frames++ == 0 ? 0 : frame.report.complete_ns - seen.last.complete_ns;
    for (std::size_t i = 0; i < seen.beads.size(); ++i) {
      Bead& bead = seen.beads[i];
      bead.raw = frame.positions[i];
      bead.physical = physical(*seen.setup, i, bead.raw, frame.report.drift);
      bead.lost_ns = (bead.raw.status & status::kLost) == 0 ? 0 : bead.lost_ns + interval_ns;
      if (bead.raw.valid()) bead.last_valid = {bead.raw.x_px, bead.raw.y_px};
      bead.meter.add(frame.report.complete_ns, bead.physical, seen.setup->beads[i].zero_um);
    }
    seen.last = frame.report;
    if (seen.times.size() == kFrameTimes) seen.times.pop_front();
    seen.times.emplace_back(frame.report.frame, frame.report.complete_ns);
    for (const auto& wanted : seen.surveys) {
      if (const SurveyPtr survey = wanted.lock())
        survey->with([&](Survey& own) { seen.add_last_frame_to(own); });
    }
    return seen.setup.get();
  });
}

std::vector<Monitor::Bead> Monitor::beads(const RunSetup& setup) const {
  return seen_.with([&](const Seen& seen) { return seen.beads_for(setup); });
}

std::optional<std::int64_t> Monitor::complete_ns(std::uint64_t frame) const {
  return seen_.with([&](const Seen& seen) {
    if (seen.times.size() == kFrameTimes && frame < seen.times[0].first)
      throw InputError("frame {} is too long ago", frame);
    const auto found =
        std::ranges::lower_bound(seen.times, std::pair(frame, std::numeric_limits<std::int64_t>::min()));
    return found == seen.times.end() ? std::nullopt : std::optional(found->second);
  });
}

double Monitor::period_s() const {
  return seen_.with([](const Seen& seen) {
    if (seen.times.size() < 2) return 0.0;
    return 1e-9 * static_cast<double>(seen.times.back().second - seen.times[0].second) /
           static_cast<double>(seen.times.size() - 1);
  });
}

std::pair<std::int64_t, Report> Monitor::progress() const {
  return seen_.with([](const Seen& seen) { return std::pair(seen.frames, seen.last); });
}

}  // namespace beadloop
