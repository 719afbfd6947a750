#include "engine/live/history.hpp"

#include <algorithm>
#include <numeric>

namespace beadloop {

void History::add(const Message& frame, const RunSetup& setup) {
  const std::scoped_lock lock(mutex_);
  if (all_entries_ == 0) start_ns_ = frame.report.complete_ns;
  entries_[all_entries_++ % entries_.size()] = {frame.report.frame, frame.report.complete_ns, all_samples_,
                                                all_samples_ + setup.beads.size()};
  for (std::size_t i = 0; i < setup.beads.size(); ++i) {
    const Physical at = physical(setup, i, frame.positions[i], frame.report.drift);
    Sample& sample = samples_[all_samples_++ % samples_.size()] = {
        setup.beads[i].id, {}, at.sigma_um, frame.positions[i].sigma_angle_rad, frame.positions[i].angle_rad};
    std::ranges::copy(at.um, sample.um.begin());
  }
}

std::vector<History::Row> History::of(std::uint32_t bead, double first_frame) const {
  std::vector<Row> rows;
  const std::scoped_lock lock(mutex_);
  for (std::uint64_t age = 1; age <= std::min<std::uint64_t>(all_entries_, entries_.size()); ++age) {
    auto [frame, complete_ns, first, end] = entries_[(all_entries_ - age) % entries_.size()];
    if (static_cast<double>(frame) < first_frame || first == end || all_samples_ - first > samples_.size())
      break;
    while (end - first > 1) {
      const std::uint64_t middle = std::midpoint(first, end);
      (samples_[middle % samples_.size()].bead <= bead ? first : end) = middle;
    }
    const auto& [found, um, sigma_um, sigma_angle_rad, angle_rad] = samples_[first % samples_.size()];
    if (found != bead) break;
    rows.push_back({static_cast<double>(frame),
                    1e-9 * static_cast<double>(complete_ns - start_ns_),
                    {um[0], um[1], um[2]},
                    {sigma_um[0], sigma_um[1], sigma_um[2]},
                    angle_rad,
                    sigma_angle_rad});
  }
  std::ranges::reverse(rows);
  return rows;
}

}  // namespace beadloop
