#include "monitor.hpp"

#include <cmath>

namespace beadloop {

void Monitor::announce(const RunSetup& setup) {
  const std::scoped_lock lock(mutex_);
  coming_[setup.generation] = setup;
}

const RunSetup& Monitor::add(const Message& frame) {
  const std::scoped_lock lock(mutex_);
  if (const auto next = coming_.find(frame.report.generation); next != coming_.end()) {
    std::vector<Bead> kept(next->second.beads.size());
    for (std::size_t i = 0; i < beads_.size(); ++i) {
      if (const std::optional<std::size_t> index = next->second.find(setup_.beads[i].id))
        kept[*index] = beads_[i];
    }
    beads_ = std::move(kept);
    setup_ = std::move(next->second);
    coming_.erase(coming_.begin(), std::next(next));
  }
  for (std::size_t i = 0; i < beads_.size(); ++i) {
    Bead& bead = beads_[i];
    bead.raw = frame.positions[i];
    bead.physical = physical(setup_, i, bead.raw, frame.report.drift);
    if (bead.raw.valid()) bead.last_valid = {bead.raw.x_px, bead.raw.y_px};
    if (std::isnan(bead.physical.um[2])) continue;
    bead.sum_um += bead.physical.um[2] + setup_.beads[i].zero_um;
    ++bead.heights;
  }
  ++frames_;
  last_ = frame.report;
  return setup_;
}

std::map<std::uint32_t, Monitor::Bead> Monitor::beads() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::uint32_t, Bead> by_id;
  for (std::size_t i = 0; i < beads_.size(); ++i) by_id[setup_.beads[i].id] = beads_[i];
  return by_id;
}

std::pair<std::int64_t, Report> Monitor::progress() const {
  const std::scoped_lock lock(mutex_);
  return {frames_, last_};
}

}  // namespace beadloop
