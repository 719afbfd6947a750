// The tracker's pixel loops for CPUs. Highway compiles this file once for each instruction set.
#include "backends/cpu/cpu_team.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "backends/cpu/prefetcher.hpp"
#include "core/regions.hpp"
#include "templates/planes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/cpu_team.cpp"
#include <hwy/foreach_target.h>
// These must come after it.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace beadloop::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::cos, std::fabs, std::log, std::sin, std::sqrt;

#include "backends/cpu/drawing.inl"
// The back end's primitives come first.
#include "algorithm/fit/follow.inl"
#include "algorithm/follow_by_profile.inl"
#include "algorithm/lead.inl"

namespace {

Team team_for(const Tables& tables, const ImageView& frame, Workspace& workspace) {
  return {tables.job,
          frame,
          workspace.region.get(),
          workspace.pitch,
          workspace.blended.get(),
          workspace.drawn.get(),
          workspace.turning.get(),
          workspace.scratch.get(),
          workspace.formula.get(),
          workspace.filters.get()};
}

void turn_to(Team& team, const Tables& tables, std::size_t bead, float* memory) {
  team.left = -1;
  team.top = -1;
  team.work = 0;
  team.by_rings = false;
  team.bead = tables.beads[bead];
  team.table = &tables.floats[team.bead.table];
  team.memory = memory;
}

Prefetcher prefetcher_for(const CpuBatch& batch, std::size_t index, const CpuRegionFilters* filters) {
  const Job& job = batch.tables->job;
  const Bead& bead = batch.tables->beads[index];
  // A bead beyond the batch may be in the hands of another thread.
  const Estimate last = index < batch.end ? batch.states[index].history.last : Estimate{};
  Rect rect = region_at(region_start(bead.home_x, last.x, job.roi, job.width),
                        region_start(bead.home_y, last.y, job.roi, job.height), job.roi);
  if (filters != nullptr) rect = filters->source_of(rect);
  const ImageView pixels =
      batch.frame.crop(rect.left, rect.top, rect.right - rect.left + 1, rect.bottom - rect.top + 1);
  Prefetcher next{{pixels.data, pixels.stride_bytes, pixels.format.row_bytes()}, pixels.format.height};
  if (batch.tables->by_fit() && bead.usable != 0) {
    const Template& own = bead.fit.own.image;
    const std::size_t plane_bytes = sizeof(short) * job.fit.side * job.fit.side;
    next.planes = reinterpret_cast<const std::byte*>(&batch.tables->floats[bead.table + own.planes]) +
                  knot_below(last.z * own.knots_per_z, own.intervals).index * plane_bytes;
    next.planes_end = next.planes + 4 * plane_bytes;
  }
  if (batch.tables->by_fit() && filters == nullptr) {
    // Its map has nearly always stayed where it started.
    const int side = job.fit.gains_side;
    const auto inside = [&](int start, int home) {
      return std::clamp(start - home + side / 2, 0, side - job.roi);
    };
    const float* gains = batch.memory + index * job.fit.memory_floats + inside(rect.top, bead.home_y) * side +
                         inside(rect.left, bead.home_x);
    next.gains = {reinterpret_cast<const std::byte*>(gains), side * sizeof(float), job.roi * sizeof(float)};
  }
  if (!batch.tables->filters) return next;
  const FilterPlan& plan = *batch.tables->filters;
  const Pass& pass = plan.passes[0];
  const int map = std::max(pass.weights, pass.offsets);
  if (pass.kind != BL_POINT || map < 0) return next;
  const int corner = rect.top * pass.pitch + rect.left;
  const void* first = plan.packed_maps ? static_cast<const void*>(&plan.packed_maps->words[corner])
                                       : &plan.constants[map + corner];
  next.map = {static_cast<const std::byte*>(first), pass.pitch * sizeof(float),
              pixels.format.width * sizeof(float)};
  return next;
}

void follow_batch(const CpuBatch& batch, Workspace& workspace) {
  const Tables& tables = *batch.tables;
  Team team = team_for(tables, batch.frame, workspace);
  team.sensor = batch.sensor;
  for (std::size_t i = batch.first; i < batch.end; ++i) {
    turn_to(team, tables, i, batch.memory + i * tables.job.fit.memory_floats);
    team.next = i + 1 < tables.beads.size() ? prefetcher_for(batch, i + 1, team.filters) : Prefetcher{};
    team.lead = &batch.leads[i];
    BeadState& state = batch.states[i];
    take_lead(&team, &state.history);
    if (tables.by_fit()) {
      const Outcome outcome = follow_by_fit(&team, &state.history);
      batch.findings[i] = finding_of(&team, &state.history, outcome.result);
      learn_from_frame(&team, &state.history, outcome);
    } else {
      team.next.advance(team.job.roi);
      batch.findings[i] = finding_of(&team, &state.history, follow_by_profile(&team, &state));
    }
  }
}

Symmetry centre_near(const Tables& tables, std::size_t bead, const ImageView& frame, Point start,
                     SymmetryLimits limits, Workspace& workspace) {
  Team team = team_for(tables, frame, workspace);
  turn_to(team, tables, bead, nullptr);
  team.bead.spike = limits.spike;
  team.bead.window_px = limits.window_px;
  const Centre centre = centre_of_gradients(&team, static_cast<float>(start.x_px - team.bead.home_x),
                                            static_cast<float>(start.y_px - team.bead.home_y),
                                            limits.tolerance_px, limits.lopsided);
  return {
      {team.bead.home_x + static_cast<double>(centre.x), team.bead.home_y + static_cast<double>(centre.y)},
      centre.strength,
      limits.lopsided ? centre.settled : centre.evidence > 2.0F,
      centre.settled && centre.evidence > 5.0F};
}

/// They are 0 outside the disc that is fitted. The backdrop must be as the fit left it.
std::vector<float> residuals_of(Team& team, const FitHistory& history, const Estimate& e) {
  const std::ptrdiff_t roi = team.job.roi;
  const View view = own_view(&team, e);
  const Guide guide = own_guide(&team, &view, e.z, true);
  const FitPass pass = whole_pass(&team, view, &guide, e, setting_among_neighbours(&team, &history));
  std::vector<float> residuals(roi * roi);
  team_blend(&team, &view, pass.box, BL_VALUE);
  BL_EACH_STRIP(strip, pass.box) {
    Walker walker = start_walk(&team, &view, pass.box, strip, BL_VALUE);
    Cursor cursor = cursor_at(&team, &pass, strip);
    for (int y = strip.top; y <= strip.bottom; ++y) {
      const Comparison seen = compare_next(&cursor, next_sample(&view, &walker, BL_VALUE).value);
      const Lanes known =
          keep_if(seen.pixel < splat(team.job.full_scale), known_pixels(&team, &pass, strip, y));
      std::array<float, kLanes> row{};
      store_lanes(row.data(), keep_if(splat(0.0F) < known, seen.residual / seen.light));
      std::copy_n(row.begin(), std::min<std::ptrdiff_t>(kLanes, roi - strip.x),
                  &residuals[y * roi + strip.x]);
    }
  }
  return residuals;
}

Fit searched_fit(Team& team, FitHistory& history, const Estimate& near) {
  History whole{.last = near, .fit = {.seen_x = near.x, .seen_y = near.y, .credit = BL_MAX_CREDIT}};
  const Estimate found = search_from(&team, &whole, BL_FROM_SEARCH);
  if (!(found.contrast > 0)) return lost_fit(near);
  return fit_among_neighbours(&team, &history, approach(&team, &history, found).estimate, false, false);
}

void examine(const Tables& tables, const ImageView& crop, int home_x, int home_y, Examination& examination,
             Workspace& workspace) {
  Team team = team_for(tables, crop, workspace);
  const FitLayout layout = tables.job.fit;
  const bool first = examination.memory.empty();
  examination.memory.resize(layout.memory_floats);
  turn_to(team, tables, 0, examination.memory.data());
  team.bead.home_x = home_x;
  team.bead.home_y = home_y;
  FitHistory history{};
  if (first) start_memory(&team, &history);
  std::ranges::copy(examination.neighbours, neighbours_of(&team));
  clear_backdrop(&team, 1);
  const Fit fit = examination.searches
                      ? searched_fit(team, history, examination.estimate)
                      : fit_among_neighbours(&team, &history, examination.estimate, false, true);
  if (examination.searches && !is_lost(fit))
    examination.residuals = residuals_of(team, history, fit.estimate);
  std::copy_n(neighbours_of(&team), examination.neighbours.size(), examination.neighbours.begin());
  examination.estimate = fit.estimate;
  examination.result = fit.result;
  examination.variance = fit.variance;
  examination.left = team.left;
  examination.top = team.top;
  examination.weights = history.weighted != 0 ? team.memory + weights_at(layout) : nullptr;
}

CpuKernels target_kernels() {
  return {&follow_batch, &centre_near, &examine, hwy::TargetName(HWY_TARGET)};
}

}  // namespace
}  // namespace beadloop::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#include "dialect/end_of_variant.h"

#if HWY_ONCE
namespace beadloop::kernels {
namespace {

int padded(int length) {
  return (length + 2 * Workspace::kPadding - 1) / Workspace::kPadding * Workspace::kPadding;
}

/// Lanes that do not count read these too, so they must hold numbers.
template <class T>
hwy::AlignedFreeUniquePtr<T[]> zeros(std::ptrdiff_t count) {
  auto values = hwy::AllocateAligned<T>(count);
  if (!values) throw std::bad_alloc();
  std::fill_n(values.get(), count, T{});
  return values;
}

}  // namespace

TurningRoom::TurningRoom(const Job& job)
    : turned_pitch(image_side(job.roi) + 2 * kBorder + Workspace::kMaxShorts),
      upright_pitch(2 * turned_pitch),
      upright(zeros<std::int16_t>(upright_pitch * turned_pitch)),
      turned(zeros<std::int16_t>(2 * turned_pitch * turned_pitch)),
      angle_slopes(zeros<std::int16_t>(Workspace::blended_pitch(job.roi) * (job.roi + 4))),
      columns(zeros<std::int16_t>(turned_pitch)) {
  constexpr float kOne = 32'767;
  constexpr std::int32_t kTwice = 0x10001;
  for (int phase = 0; phase < kPhases; ++phase) {
    const Eigen::Vector4f exact = Stencil::of_spline(1.0 * phase / kPhases).weights;
    for (int i = 0; i < 4; ++i)
      weights[phase][i] = kTwice * static_cast<std::int32_t>(std::lround(kOne * exact(i)));
  }
  const int middle = image_side(job.roi) / 2;
  for (int x = 0; x < 2 * middle; ++x)
    columns[x] =
        static_cast<std::int16_t>(kOne * static_cast<float>(x - middle) / static_cast<float>(middle));
}

Workspace::Workspace(const Tables& tables, bool with_angles)
    : pitch(padded(tables.job.roi)),
      region(zeros<float>(pitch * (tables.job.roi + 8))),
      blended(zeros<std::int16_t>(2 * blended_pitch(tables.job.roi) * (tables.job.roi + 4))),
      drawn(zeros<std::int16_t>(kDrawnParts * kMaxShorts * tables.job.roi)),
      scratch(zeros<float>(tables.scratch_floats)),
      turning(with_angles || tables.job.fit.has_angles != 0 ? std::make_unique<TurningRoom>(tables.job)
                                                            : nullptr),
      formula(tables.formula ? std::make_unique<FormulaEvaluator>(*tables.formula) : nullptr),
      filters(tables.filters ? std::make_unique<CpuRegionFilters>(*tables.filters) : nullptr) {}

HWY_EXPORT(target_kernels);

CpuKernels best_cpu_kernels() {
  return HWY_DYNAMIC_DISPATCH(target_kernels)();
}

}  // namespace beadloop::kernels
#endif
