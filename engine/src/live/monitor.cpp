#include "engine/live/monitor.hpp"

#include <cmath>

namespace beadloop {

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
      if (std::isnan(bead.physical.um[2])) continue;
      bead.sum_um += bead.physical.um[2] + seen.setup->beads[i].zero_um;
      ++bead.heights;
    }
    seen.last = frame.report;
    return seen.setup.get();
  });
}

std::vector<Monitor::Bead> Monitor::beads(const RunSetup& setup) const {
  return seen_.with([&](const Seen& seen) { return seen.beads_for(setup); });
}

std::pair<std::int64_t, Report> Monitor::progress() const {
  return seen_.with([](const Seen& seen) { return std::pair(seen.frames, seen.last); });
}

}  // namespace beadloop
