#pragma once

#include <cmath>
#include <map>
#include <optional>

#include "core/position.hpp"

namespace beadloop {

/// Numbered points, among which the one near a place is found without going through them all.
class Nearby {
 public:
  explicit Nearby(double reach_px) : reach_px_(reach_px) {}

  void add(Point point, std::uint32_t number) {
    points_.insert({{row_of(point), point.x_px}, {point, number}});
  }

  /// The nearest of those within reach.
  [[nodiscard]] std::optional<std::uint32_t> nearest(Point place) const {
    std::optional<std::uint32_t> found;
    double least_px = reach_px_;
    for (const int step : {-1, 0, 1}) {
      const double row = row_of(place) + step;
      const auto end = points_.upper_bound({row, place.x_px + reach_px_});
      for (auto at = points_.lower_bound({row, place.x_px - reach_px_}); at != end; ++at) {
        const auto [point, number] = at->second;
        const double distance_px = std::hypot(point.x_px - place.x_px, point.y_px - place.y_px);
        if (distance_px >= least_px) continue;
        least_px = distance_px;
        found = number;
      }
    }
    return found;
  }

 private:
  [[nodiscard]] double row_of(Point point) const { return std::floor(point.y_px / reach_px_); }

  double reach_px_;
  std::multimap<std::pair<double, double>, std::pair<Point, std::uint32_t>> points_;
};

}  // namespace beadloop
