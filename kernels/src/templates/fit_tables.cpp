#include "templates/fit_tables.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "templates/baking.hpp"
#include "templates/guides.hpp"
#include "templates/own_images.hpp"

namespace beadloop::kernels {
namespace {

// In floats: the widest vector, which is also a cache line.
constexpr int kVector = 16;
// The map of gains lets a bead wander by this share of its region either way. Further drift moves the map.
constexpr double kGainsReach = 0.375;
// A radial table that reaches this share of the region leaves out under 1% of it, in the corners.
constexpr double kFullRadius = 0.66;
// The taps hold for this share of an interval beyond the ends of a template.
constexpr float kMaxExtrapolation = 0.5F;
// A neighbour is not drawn in the rows and columns at each side that hold no more than this share of the
// noise's energy in a region.
constexpr float kNeglectedShare = 0.02F;
// It is fitted without this share of its energy at each side, and without this share of the region all round.
constexpr float kUnfittedShare = 0.02F;
constexpr double kNeighbourMargin = 0.035;
// A few arcs hardly tell a neighbour's x, y and z apart, and undamped steps would be wild.
constexpr double kNeighbourDamping = 0.002;

// A smaller region has no room in its scratch memory for the test of a turn.
constexpr int kMinRoiForRoundImage = 25;

int whole_vectors(std::size_t floats) {
  return static_cast<int>((floats + kVector - 1) / kVector * kVector);
}

template <class T>
int floats_for(std::size_t count) {
  return whole_vectors((count * sizeof(T) + sizeof(float) - 1) / sizeof(float));
}

int plane_floats(int intervals, const FitLayout& layout) {
  return floats_for<std::int16_t>(static_cast<std::size_t>(intervals + 3) * layout.side * layout.side);
}

/// Gives a template its places, from `end` on.
Template laid_out(int intervals, const SplineGrid& grid, const FitLayout& layout, int& end) {
  return {.planes = std::exchange(end, end + plane_floats(intervals, layout)),
          .guides = std::exchange(end, end + floats_for<Guide>(guide_count(intervals))),
          .intervals = intervals,
          .knots_per_z = static_cast<float>(intervals) / static_cast<float>(grid.z_intervals),
          .support = {0, 0, layout.side - 1, layout.side - 1}};
}

/// The first and last of some energies that are worth keeping.
std::pair<int, int> worthwhile(const Eigen::ArrayXf& energies, float neglected) {
  neglected = std::min(neglected, energies.sum() / 4);
  int first = 0;
  auto last = static_cast<int>(energies.size()) - 1;
  for (float sum = energies(first); sum < neglected;) sum += energies(++first);
  for (float sum = energies(last); sum < neglected;) sum += energies(--last);
  return {first, last};
}

void write_gains(const TableWriter& writer, int place) {
  const Plane gains = gains_around(*writer.model, writer.roi_px, writer.layout.gains_side);
  for (int i = 0; i < gains.size(); ++i) {
    const float units = std::clamp((gains(i) - 1) / BL_GAIN_UNIT, -32'767.0F, 32'767.0F);
    writer.write(place, i, static_cast<std::int16_t>(units + std::copysign(0.5F, units)));
  }
}

void write_neighbours(const TableWriter& writer, const FitBead& bead) {
  const FitLayout& layout = writer.layout;
  const int roi_px = writer.roi_px;
  int end = bead.neighbour_templates + floats_for<Template>(bead.neighbours);
  for (int n = 0; n < bead.neighbours; ++n) {
    const LearntImage& learnt = writer.model->neighbours[n].image;
    Template image = laid_out(learnt.z_intervals, writer.grid, layout, end);
    const Planes planes = writer.write_planes(learnt, image);
    const Plane energy = planes.cwiseAbs2().rowwise().mean().reshaped(layout.side, layout.side);
    const float neglected =
        kNeglectedShare * writer.model->noise_gain / writer.contrast * static_cast<float>(roi_px * roi_px);
    const auto [left, right] = worthwhile(energy.rowwise().sum(), neglected);
    const auto [top, bottom] = worthwhile(energy.colwise().sum().transpose(), neglected);
    // A pixel needs knots on both sides.
    const int last = layout.side - 1;
    image.support = {std::max(left - 2, 0), std::max(top - 2, 0), std::min(right + 2, last),
                     std::min(bottom + 2, last)};
    // It is fitted where it is strong, and in pixels that the region nearly always has, so that its guides
    // hold.
    const int size = roi_px - 2 * static_cast<int>(kNeighbourMargin * roi_px);
    const int first = centred_box(size, layout.side).left;
    const Plane inner = energy.block(first, first, size, size);
    const auto [x0, x1] = worthwhile(inner.rowwise().sum(), kUnfittedShare * inner.sum());
    const auto [y0, y1] = worthwhile(inner.colwise().sum().transpose(), kUnfittedShare * inner.sum());
    const Box box{first + x0, first + y0, first + x1, first + y1};
    image.fitted = {box.left - 1, box.top - 1, box.right + 2, box.bottom + 2};
    for (int i = 0; i < guide_count(image.intervals); ++i) {
      const Drawing drawing(planes, 1.0 * i / BL_GUIDES_PER_KNOT, image.knots_per_z);
      writer.write(image.guides, i, drawing.guide({box}, BL_CORE_UNKNOWNS, kNeighbourDamping));
    }
    writer.write(bead.neighbour_templates, n, image);
  }
}

}  // namespace

FitLayout fit_layout(const Calibration& calibration) {
  const int roi = calibration.roi_px;
  const int blocks = (roi + BL_BLOCK_PX - 1) / BL_BLOCK_PX;
  const int map_pitch = blocks + kVector / BL_BLOCK_PX;
  // The core is the central quarter, but no smaller than a bead's first ring. It must fit in the region
  // wherever the bead is.
  const int core_px =
      std::min(std::max(roi / 2, 16), static_cast<int>((1 - 2 * kRegionSlack) * roi) - 2) / 4 * 4;
  FitLayout layout{
      .side = image_side(roi),
      .core_px = core_px,
      .blocks = blocks,
      .map_pitch = map_pitch,
      .map_length = whole_vectors((blocks + 2) * map_pitch + kVector),
      // An odd number of cache lines spreads the rows over the cache.
      .gains_side =
          (whole_vectors(static_cast<std::size_t>((1 + 2 * kGainsReach) * roi)) / kVector | 1) * kVector,
      .pitch = whole_vectors(roi + kVector),
      .has_neighbours =
          std::ranges::any_of(calibration.models, [](const BeadModel& m) { return !m.neighbours.empty(); })
              ? 1
              : 0,
      .has_angles = calibration.has_angles() ? 1 : 0};
  layout.memory_floats = std::max(neighbours_at(layout) + floats_for<Neighbour>(BL_MAX_NEIGHBOURS),
                                  ones_at(layout) + BL_ROWS_READ_AHEAD * layout.gains_side);
  return layout;
}

int lay_out_fit(const Calibration& calibration, std::size_t index, const FitLayout& layout, Turns turns,
                FitBead& bead) {
  const BeadModel& model = calibration.models[index];
  const SplineGrid& grid = calibration.grid;
  const int intervals = image_intervals(grid, model, calibration.roi_px);
  int end = 0;
  const auto append = [&](int floats) { return std::exchange(end, end + floats); };
  const auto own_laid_out = [&] {
    return OwnImage{.image = laid_out(intervals, grid, layout, end),
                    .whole_guides = append(floats_for<Guide>(guide_count(intervals))),
                    .block_energies = append((intervals + 1) * layout.map_length)};
  };
  bead.own = own_laid_out();
  if (model.has_angle()) bead.turning = append(plane_floats(intervals, layout));
  const bool is_round = model.image.empty() && model.angular.empty();
  if (model.has_angle() ||
      (turns == Turns::followed && !is_round && calibration.roi_px >= kMinRoiForRoundImage)) {
    bead.round = own_laid_out();
    bead.round_offsets = append(floats_for<RoundOffset>(intervals + 1));
  }
  bead.stack_gains = append(floats_for<std::int16_t>(ones_at(layout)));
  bead.neighbours = static_cast<int>(model.neighbours.size());
  bead.neighbour_templates = append(floats_for<Template>(bead.neighbours));
  for (const NeighbourModel& neighbour : model.neighbours)
    laid_out(neighbour.image.z_intervals, grid, layout, end);
  return end;
}

void tabulate_fit(const Calibration& calibration, std::size_t index, const FitLayout& layout, Bead& bead,
                  std::span<float> table) {
  const BeadModel& model = calibration.models[index];
  FitBead& fit = bead.fit;
  fit.level = model.level();
  fit.noise_gain = model.noise_gain;
  fit.noise_offset = model.noise_offset;
  fit.z_margin = std::min(kMaxExtrapolation / fit.own.image.knots_per_z, 1.0F);
  const double radius_px = calibration.grid.radius_px();
  fit.own.radius_px = radius_px < kFullRadius * calibration.roi_px ? static_cast<float>(radius_px) : 0;
  fit.x = static_cast<float>(calibration.beads[index].x_px - bead.home_x);
  fit.y = static_cast<float>(calibration.beads[index].y_px - bead.home_y);
  bead.spike = kSpikePerNoise * std::sqrt(model.noise_gain * (fit.level + model.noise_offset));
  if (model.clearance_px > 0)
    bead.window_px = std::min(bead.window_px, kWindowPerClearance * model.clearance_px);

  const TableWriter writer(calibration, index, layout, table);
  write_own_images(writer, fit);
  write_gains(writer, fit.stack_gains);
  write_neighbours(writer, fit);
}

}  // namespace beadloop::kernels
