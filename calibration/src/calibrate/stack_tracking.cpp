#include "calibrate/stack_tracking.hpp"

#include "backends/cpu/cpu_team.hpp"
#include "calibrate/residual.hpp"
#include "core/median.hpp"

namespace beadloop::calibrating {
namespace {

Plane median_weights(std::span<const Sighting> sightings, int blocks) {
  Plane medians(blocks, blocks);
  for (Eigen::Index block = 0; block < medians.size(); ++block) {
    std::vector<float> weights;
    weights.reserve(sightings.size());
    for (const Sighting& s : sightings) weights.push_back(s.weights.size() == 0 ? 1 : s.weights(block));
    medians(block) = median(std::move(weights));
  }
  return medians;
}

}  // namespace

Plane track_stack(std::span<Sighting> sightings, const BeadModel& model, const SplineGrid& grid, int roi_px,
                  float grain, Point home) {
  const Tables tables({roi_px, {Point{}}, grid, {model}}, sightings[0].crop->pixels.view().format, {}, grain);
  const CpuKernels cpu = best_cpu_kernels();
  Workspace workspace(tables);
  const FitLayout& layout = tables.job.fit;
  const float level = model.level();
  const float full = level + model.noise_offset;
  Examination seen;
  for (Sighting& s : sightings) {
    const auto x_of = [&](const Pose& pose) { return static_cast<float>(pose.origin.x_px - home.x_px); };
    const auto y_of = [&](const Pose& pose) { return static_cast<float>(pose.origin.y_px - home.y_px); };
    seen.estimate = {x_of(s.poses[0]),
                     y_of(s.poses[0]),
                     static_cast<float>(s.poses[0].z),
                     s.black + s.light * level,
                     s.light * full,
                     s.tilt_x * full,
                     s.tilt_y * full};
    seen.neighbours.clear();
    for (const Pose& pose : std::span(s.poses).subspan(1))
      seen.neighbours.push_back({x_of(pose), y_of(pose), static_cast<float>(s.z), 1, x_of(pose), y_of(pose)});
    const Point home_in_crop = in_crop(home, *s.crop);
    cpu.examine(tables, s.crop->pixels.view(), static_cast<int>(home_in_crop.x_px),
                static_cast<int>(home_in_crop.y_px), seen, workspace);
    s.result = seen.result;
    if (!s.fitted()) continue;

    const Estimate& e = seen.estimate;
    s.poses[0] = {{home.x_px + e.x, home.y_px + e.y}, e.z};
    for (std::size_t i = 0; i < seen.neighbours.size(); ++i) {
      const Neighbour& n = seen.neighbours[i];
      s.poses[i + 1].origin = {home.x_px + n.x, home.y_px + n.y};
    }
    s.light = e.contrast / full;
    s.black = e.level - s.light * level;
    s.tilt_x = e.tilt_x / full;
    s.tilt_y = e.tilt_y / full;
    s.region_left = seen.left;
    s.region_top = seen.top;
    s.tilt_origin = {seen.left + 0.5 * (roi_px - 1), seen.top + 0.5 * (roi_px - 1)};
    s.variance = seen.variance / full;
    s.weights.resize(0, 0);
    if (seen.weights != nullptr) {
      s.weights =
          Eigen::Map<const Plane>(seen.weights + block_index(layout, 0, 0), layout.map_pitch, layout.blocks)
              .topRows(layout.blocks);
    }
  }
  return median_weights(sightings, layout.blocks);
}

}  // namespace beadloop::calibrating
