#pragma once

#include <algorithm>
#include <vector>

namespace beadloop {

/// Cuts `count` items into parts by binary segmentation. cost(first, end) is twice a part's negative log
/// likelihood, and each cut must save the penalty. Returns the first item of each part, and then `count`.
std::vector<std::size_t> change_points(std::size_t count, double penalty, const auto& cost) {
  // A brief change hardly shows in a long range, so the halves of a range without a cut are searched too.
  constexpr std::size_t kShortestHalved = 32;
  std::vector<std::size_t> cuts{count};
  for (std::vector<std::pair<std::size_t, std::size_t>> ranges{{0, count}}; !ranges.empty();) {
    const auto [first, end] = ranges.back();
    ranges.pop_back();
    std::pair<double, std::size_t> best{cost(first, end) - penalty, 0};
    for (std::size_t cut = first + 1; cut < end; ++cut)
      best = std::min(best, {cost(first, cut) + cost(cut, end), cut});
    if (best.second == 0 && end - first < kShortestHalved) continue;
    const std::size_t middle = best.second == 0 ? (first + end) / 2 : cuts.emplace_back(best.second);
    ranges.insert(ranges.end(), {{first, middle}, {middle, end}});
  }
  std::ranges::sort(cuts);
  // An early cut may have been made needless by later ones beside it.
  std::vector<std::size_t> kept{0};
  for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
    if (cost(kept.back(), cuts[i + 1]) - cost(kept.back(), cuts[i]) - cost(cuts[i], cuts[i + 1]) > penalty)
      kept.push_back(cuts[i]);
  }
  kept.push_back(count);
  return kept;
}

}  // namespace beadloop
