#include "calibrate/visits.hpp"

#include <algorithm>
#include <numeric>

namespace beadloop::calibrating {
namespace {

// Of the gap between planes. Heights that are further apart leave no room for a steep change.
constexpr double kSamePlaneShare = 0.3;

/// Half of the range lies in gaps at least this wide, however many heights each plane has.
double gap_between_planes(std::vector<double> rising) {
  const double range = rising.back() - rising.front();
  std::adjacent_difference(rising.begin(), rising.end(), rising.begin());
  rising[0] = 0;
  std::ranges::sort(rising, std::greater());
  double covered = 0;
  for (const double gap : rising) {
    covered += gap;
    if (covered >= range / 2) return gap;
  }
  return 0;
}

/// Shifts each run of consecutive frames to the mean of all. What differs within one run is real, and stays.
void join_visits(std::span<std::size_t> frames, std::vector<double>& z_um) {
  // Equal heights give exactly that height.
  const auto mean_of = [&](std::span<const std::size_t> some) {
    double sum = 0;
    for (const std::size_t frame : some) sum += z_um[frame] - z_um[some[0]];
    return z_um[some[0]] + sum / static_cast<double>(some.size());
  };
  std::ranges::sort(frames);
  if (frames.back() - frames[0] < frames.size()) return;
  const double mean = mean_of(frames);
  while (!frames.empty()) {
    std::size_t count = 1;
    while (count < frames.size() && frames[count] == frames[0] + count) ++count;
    const double own_mean = mean_of(frames.first(count));
    for (const std::size_t frame : frames.first(count)) z_um[frame] = mean + (z_um[frame] - own_mean);
    frames = frames.subspan(count);
  }
}

}  // namespace

std::vector<double> with_visits_joined(std::span<const double> z_um) {
  std::vector<double> rising(z_um.begin(), z_um.end());
  std::ranges::sort(rising);
  std::vector<std::size_t> frames(z_um.size());
  std::iota(frames.begin(), frames.end(), 0);
  std::ranges::sort(frames, {}, [&](std::size_t frame) { return z_um[frame]; });
  const double width = kSamePlaneShare * gap_between_planes(rising);
  std::vector<double> joined(z_um.begin(), z_um.end());
  for (auto first = rising.begin(); first != rising.end();) {
    const auto end = std::upper_bound(first, rising.end(), *first + width);
    join_visits(std::span(frames).subspan(first - rising.begin(), end - first), joined);
    first = end;
  }
  return joined;
}

}  // namespace beadloop::calibrating
