#include "analysis/allan.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop {

std::vector<AllanPoint> allan_variance(std::span<const double> values, std::size_t most_frames) {
  const auto first = std::ranges::find_if(values, [](double value) { return !std::isnan(value); });
  std::vector<double> sums{0};
  std::vector<double> counts{0};
  for (const double value : values) {
    // Counting from the first value keeps the sums precise.
    sums.push_back(sums.back() + (std::isnan(value) ? 0 : value - *first));
    counts.push_back(counts.back() + (std::isnan(value) ? 0 : 1));
  }
  std::vector<AllanPoint> points;
  for (std::size_t m = 1; m <= std::min(most_frames, values.size() / 2); m *= 2) {
    AllanPoint point{m, 0, 0};
    for (std::size_t i = m; i + m <= values.size(); ++i) {
      const double before = counts[i] - counts[i - m];
      const double after = counts[i + m] - counts[i];
      if (std::min(before, after) < 0.9 * static_cast<double>(m)) continue;
      const double step = (sums[i + m] - sums[i]) / after - (sums[i] - sums[i - m]) / before;
      point.variance += step * step / 2;
      ++point.pairs;
    }
    if (point.pairs == 0) continue;
    point.variance /= static_cast<double>(point.pairs);
    points.push_back(point);
  }
  return points;
}

}  // namespace beadloop
