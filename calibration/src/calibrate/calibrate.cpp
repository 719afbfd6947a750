#include "calibration/calibrate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "calibrate/batch.hpp"
#include "calibrate/centre_path.hpp"
#include "calibrate/identity.hpp"
#include "calibrate/surroundings.hpp"
#include "calibrate/table_model.hpp"
#include "calibrate/visits.hpp"
#include "core/error.hpp"
#include "filters/filtered_noise.hpp"
#include "kernels/filterer.hpp"

namespace beadloop {
namespace {

constexpr double kRadialStepPx = 0.75;
constexpr std::size_t kLeastHeights = 4;
// Fewer frames of a turn leave gaps that hide how a marker changes the image.
constexpr std::int64_t kMinTurnFrames = 16;

std::size_t distinct_heights(std::span<const double> z_um) {
  return std::set<double>(z_um.begin(), z_um.end()).size();
}

/// The axial knots are finer than they need be; cross-validation sets the smoothness.
SplineGrid grid_for(std::span<const double> z_um, int roi_px) {
  const auto [lowest, highest] = std::ranges::minmax(z_um);
  // It reaches the corners of a learnt image.
  const double radius_px = std::min<double>(image_side(roi_px) / std::numbers::sqrt2, roi_px);
  return {
      .radial_step_px = kRadialStepPx,
      .radial_knots = static_cast<int>(radius_px / kRadialStepPx) + 2,
      .z_min_um = lowest,
      .z_max_um = highest,
      .z_intervals = static_cast<int>(std::clamp<std::size_t>(2 * (distinct_heights(z_um) - 1), 32, 128))};
}

std::vector<double> in_intervals(std::span<const double> z_um, const SplineGrid& grid) {
  std::vector<double> z(z_um.begin(), z_um.end());
  for (double& height : z) height = (height - grid.z_min_um) / grid.z_step_um();
  return z;
}

}  // namespace

void check_heights(std::span<const double> z_um) {
  if (!std::ranges::all_of(z_um, [](double z) { return std::isfinite(z); })) {
    throw InputError("every z must be a finite number");
  }
  if (const std::size_t count = distinct_heights(z_um); count < kLeastHeights) {
    throw InputError("a calibration needs at least {} different z values, not {}", kLeastHeights, count);
  }
}

void check_turn(const Movie& turn, const ImageFormat& stack) {
  if (const ImageFormat own = turn.format();
      own.width != stack.width || own.height != stack.height || own.type != stack.type)
    throw InputError("the frames of the turn are {}, but those of the stack are {}", own.describe(),
                     stack.describe());
  if (turn.frames() < kMinTurnFrames)
    throw InputError("a turn needs at least {} frames, not {}", kMinTurnFrames, turn.frames());
}

Calibration calibrate_from_tables(std::span<const RingTable> tables, std::span<const Point> beads, int roi_px,
                                  const FilterChain& filters) {
  if (tables.size() != 1 && tables.size() != beads.size()) {
    throw InputError("there are {} tables for {} beads; give one for each, or one for all", tables.size(),
                     beads.size());
  }
  const RingTable& first = tables[0];
  for (const RingTable& table : tables) {
    if (table.z_um != first.z_um || table.last_radius_px() != first.last_radius_px()) {
      throw InputError("the tables differ in their planes or radii");
    }
  }
  check_heights(first.z_um);
  Calibration calibration{roi_px, {beads.begin(), beads.end()}, grid_for(first.z_um, roi_px)};
  calibration.filters = filters;
  SplineGrid& grid = calibration.grid;
  grid.radial_knots =
      std::min(grid.radial_knots, static_cast<int>(first.last_radius_px() / grid.radial_step_px) + 2);
  if (grid.radius_px() < kLeastRadiusPx)
    throw InputError("a table must reach at least {} px from the centre", kLeastRadiusPx + 1);

  const std::vector<double> z = in_intervals(first.z_um, grid);
  calibration.models.resize(tables.size());
  parallel_for(std::ssize(tables), [&](std::int64_t i) {
    calibration.models[i] = calibrating::model_from_table(tables[i], z, grid);
  });
  calibration.models.resize(beads.size(), BeadModel(calibration.models[0]));
  calibration.id = calibrating::id_of(calibration);
  return calibration;
}

std::vector<std::vector<Point>> neighbours_in(const ImageView& frame, std::span<const Point> beads,
                                              int roi_px) {
  const kernels::Tables tables({roi_px, {beads.begin(), beads.end()}}, frame.format, {});
  std::vector<std::vector<Point>> offsets(beads.size());
  parallel_for(std::ssize(beads), [&](std::int64_t i) {
    calibrating::CentreFinder finder(tables);
    calibrating::Surroundings around(beads[i]);
    around.look(finder, frame, i, tables.beads[i].reach_px);
    offsets[i] = around.neighbours(roi_px);
  });
  return offsets;
}

Calibration calibrate(Movie& frames, std::span<const double> z_um, std::span<const Point> beads, int roi_px,
                      const FilterChain& filters, const ProgressFn& progress, Movie* turn) {
  if (turn != nullptr) check_turn(*turn, frames.format());
  if (std::ssize(z_um) != frames.frames()) {
    throw InputError("there are {} z values for {} frames", z_um.size(), frames.frames());
  }
  check_heights(z_um);
  Calibration calibration{.roi_px = roi_px, .beads = {beads.begin(), beads.end()}, .filters = filters};
  const kernels::FilterPlan plan(filters, frames.format());
  std::optional<FilteredMovie> filtered;
  Movie& stack = filters.empty() ? frames : filtered.emplace(frames, filters);
  std::optional<FilteredMovie> filtered_turn;
  const calibrating::Films films{
      &stack, turn == nullptr || filters.empty() ? turn : &filtered_turn.emplace(*turn, filters)};
  const float grain = kernels::FilteredNoise(filters).grain();
  const kernels::Tables uncalibrated({roi_px, plan.beads_from_sensor(beads)}, stack.format(), {}, grain);
  const std::vector<double> planes_um = calibrating::with_visits_joined(z_um);
  check_heights(planes_um);
  const SplineGrid grid = calibration.grid = grid_for(planes_um, roi_px);
  const std::vector<double> z = in_intervals(planes_um, grid);
  const calibrating::StackFacts facts{
      grid, roi_px, grain, z, calibrating::AxialFit(grid, z), calibrating::Spectra(image_side(roi_px))};

  calibration.models.resize(beads.size());
  std::vector<std::vector<Point>> paths(beads.size());
  const std::size_t batch = calibrating::batch_size(films, facts);
  for (std::size_t first = 0; first < beads.size(); first += batch) {
    const std::size_t end = std::min(first + batch, beads.size());
    std::vector<calibrating::LearntBead> learnt =
        calibrating::learn_batch(films, uncalibrated, facts, first, end, [&](double share) {
          if (progress) progress(std::lerp(first, end, share) / static_cast<double>(beads.size()));
        });
    for (std::size_t i = first; i < end; ++i) {
      calibrating::LearntBead& bead = learnt[i - first];
      if (bead.model.usable()) calibration.beads[i] = plan.to_sensor(bead.home);
      paths[i] = std::move(bead.path);
      calibration.models[i] = std::move(bead.model);
    }
  }
  calibrating::add_lean(calibration.models, paths, z, grid);
  calibration.id = calibrating::id_of(calibration);
  return calibration;
}

}  // namespace beadloop
