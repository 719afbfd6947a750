#include "arm_tables.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.hpp"
#include "spline.hpp"

namespace beadloop::kernels {

Arms arms_for(const Method& method, int roi_px) {
  constexpr int kWidestVector = 16;
  const double room_px = 0.5 * roi_px;
  const double max_px = method.max_radius_px > 0 ? method.max_radius_px : room_px - 1;
  if (max_px > room_px)
    throw InputError("max_radius_px is {:g}, but a region of {} px reaches only {:g}", max_px, roi_px,
                     room_px);
  if (method.band_px > roi_px - 2)
    throw InputError("band_px is {}, which is too wide for a region of {} px", method.band_px, roi_px);
  const auto radii = static_cast<int>(std::lround((max_px - method.min_radius_px) * method.radial_coverage));
  if (radii < 4) {
    throw InputError("{:g} to {:g} px at a radial_coverage of {:g} gives fewer than 4 radii",
                     method.min_radius_px, max_px, method.radial_coverage);
  }
  return {.radii = radii,
          .pitch = (radii + kWidestVector - 1) / kWidestVector * kWidestVector,
          .first_px = static_cast<float>(method.min_radius_px),
          .step_px = static_cast<float>((max_px - method.min_radius_px) / radii),
          .angles = std::max(
              static_cast<int>(std::lround(0.5 * std::numbers::pi * max_px * method.angular_coverage)), 3),
          .band = method.band_px > 0 ? method.band_px : roi_px / 2};
}

std::vector<float> radial_weights(const Method& method, const Arms& arms) {
  const std::vector<double>& given = method.radial_weights;
  std::vector<float> weights(arms.pitch);
  for (int i = 0; i < arms.radii; ++i) {
    weights[i] = std::max(arms.first_px + static_cast<float>(i) * arms.step_px, 0.5F);
    if (given.empty()) continue;
    const double place = static_cast<double>(given.size() - 1) * i / (arms.radii - 1);
    const auto below = static_cast<std::size_t>(place);
    weights[i] = static_cast<float>(
        std::lerp(given[below], given[std::min(below + 1, given.size() - 1)], place - std::floor(place)));
  }
  if (std::ranges::count_if(weights, [](float weight) { return weight > 0; }) < 4) {
    throw InputError("radial_weights must leave at least 4 radii with a weight above 0");
  }
  return weights;
}

void tabulate_rings(const SplineGrid& grid, const BeadModel& model, const Arms& arms,
                    std::span<const float> weights, int intervals, std::span<float> profiles) {
  std::vector<double> rings(arms.radii);
  for (int height = 0; height <= intervals; ++height) {
    const Profile profile(grid, model.intensity, 1.0 * height * grid.z_intervals / intervals);
    const auto at = [&](double r_px) { return profile.at(grid, r_px); };
    double sum = 0;
    double weight = 0;
    for (int i = 0; i < arms.radii; ++i) {
      // Bilinear interpolation blurs by a variance of 1/6 px^2 on each axis, and so do these four points.
      const double r = arms.first_px + 1.0 * i * arms.step_px;
      const double a = std::numbers::inv_sqrt3;
      rings[i] = 0.25 * (at(r - a) + at(r + a) + 2 * at(std::hypot(r, a)));
      sum += weights[i] * rings[i];
      weight += weights[i];
    }
    double energy = 1e-30;
    for (int i = 0; i < arms.radii; ++i) energy += weights[i] * std::pow(rings[i] - sum / weight, 2);
    for (int i = 0; i < arms.radii; ++i) {
      profiles[i * BL_HEIGHTS_PITCH + height] =
          static_cast<float>((rings[i] - sum / weight) / std::sqrt(energy));
    }
  }
}

}  // namespace beadloop::kernels
