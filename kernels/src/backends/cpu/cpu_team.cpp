// The tracker's pixel loops for CPUs. Highway compiles this file once for each instruction set.
#include "backends/cpu/cpu_team.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "core/regions.hpp"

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

// clang-format off
#include "backends/cpu/lanes.inl"
#include "algorithm/pixel_terms.inl"
// clang-format on

static_assert(kLanes <= Workspace::kPadding);

/// Fetches the next bead's rows a few at a time, so that memory works while this bead is fitted.
struct Prefetcher {
  struct Rows {
    const std::byte* row = nullptr;
    std::size_t stride_bytes = 0;
    std::size_t row_bytes = 0;

    HWY_INLINE void fetch_next() {
      for (std::size_t at = 0; at < row_bytes; at += 64) __builtin_prefetch(row + at, 0, 2);
      __builtin_prefetch(row + row_bytes - 1, 0, 2);
      row += stride_bytes;
    }
  };
  Rows pixels;
  int rows = 0;
  /// The gains or offsets of those pixels, if any.
  Rows map;

  HWY_INLINE void advance(int count) {
    for (int i = 0; i < count && rows > 0; ++i, --rows) {
      pixels.fetch_next();
      if (map.row != nullptr) map.fetch_next();
    }
  }
};

struct Team {
  Job job;
  ImageView frame;
  float* region;
  std::ptrdiff_t pitch;
  float* arrays;
  float* columns;
  float* rounders;
  float* scratch;
  FormulaEvaluator* formula;
  const CpuRegionFilters* filters;
  ImageView sensor{};
  Bead bead{};
  const float* table = nullptr;
  const Guide* guides = nullptr;
  int left = -1;
  int top = -1;
  bool saturated = false;
  Prefetcher next;
  Examination* listener = nullptr;

  enum Word : std::uint8_t { kP0, kP1, kP2P3, kZ0Z1, kWords };
  enum Array : std::uint8_t { kBlended = BL_MAX_TERMS * kWords, kBlendedSlope };
  [[nodiscard]] float* array(int index) const { return arrays + index * Workspace::kArrayLength; }
  [[nodiscard]] float* pieces(int term, Word word) const { return array(term * kWords + word); }
};

template <class Pixel>
void stage(Team* team) {
  const int roi = team->job.roi;
  const std::ptrdiff_t pitch = team->pitch;
  const ImageView source = team->frame.crop(team->left, team->top, roi, roi);
  float* to = team->region;
  Lanes peak = splat(0.0F);
  for (int y = 0; y < roi; ++y, to += pitch) {
    const Pixel* from = source.row<Pixel>(y);
    // The last vector overlaps the one before, so that nothing outside the region is read.
    Lanes row_peak = load_pixels(from + roi - kLanes);
    hn::StoreU(row_peak, kFloats, to + roi - kLanes);
    for (int x = 0; x < roi - kLanes; x += kLanes) {
      const Lanes pixels = load_pixels(from + x);
      hn::Store(pixels, kFloats, to + x);
      row_peak = hn::Max(row_peak, pixels);
    }
    peak = hn::Max(peak, row_peak);
  }
  team->saturated = largest(peak) >= team->job.full_scale;
}

Rect region_at(int left, int top, int roi) {
  return {left, top, left + roi - 1, top + roi - 1};
}

void team_load(Team* team) {
  if (team->filters != nullptr) {
    team->saturated =
        team->filters->load(team->sensor, team->frame,
                            {team->region, team->pitch, region_at(team->left, team->top, team->job.roi)});
    return;
  }
  switch (team->frame.format.type) {
    case PixelType::u8:
      return stage<std::uint8_t>(team);
    case PixelType::u16:
      return stage<std::uint16_t>(team);
    case PixelType::f32:
      return stage<float>(team);
  }
}

bool team_saturated(const Team* team) {
  return team->saturated;
}

// clang-format off
#define BL_EACH_ROW(y, first, last) for (int y = (first); team->next.advance(1), y <= (last); ++y)
#define BL_EACH_COLUMN(x, first, last) for (int x = (first); x <= (last); x += kLanes)
#define BL_EACH_ITEM(i, count) for (int i = 0; i < (count); i += kLanes)
#define BL_EACH_BLOCK(column, row, blocks) \
  for (int row = 0; row < (blocks); ++row) for (int column = 0; column < (blocks); ++column)
#define BL_HAS_FORMULA(team) ((team)->formula != nullptr)
// clang-format on

HWY_INLINE Lanes team_pixels(const Team* team, int x, int y) {
  return load_lanes(team->region + y * team->pitch + x);
}

HWY_INLINE Lanes team_interpolate(const Team* team, Lanes x, Lanes y) {
  const Lanes left = hn::Floor(x);
  const Lanes top = hn::Floor(y);
  const Lanes rounded = mul_add(top, splat(static_cast<float>(team->pitch)), left + splat(BL_ROUNDER));
  const auto index = hn::BitCast(kInts, rounded) - hn::Set(kInts, std::bit_cast<int>(BL_ROUNDER));
  const auto along = [&](const float* row) HWY_ATTR {
    const Lanes first = hn::GatherIndex(kFloats, row, index);
    return mul_add(x - left, hn::GatherIndex(kFloats, row + 1, index) - first, first);
  };
  const Lanes above = along(team->region);
  return mul_add(y - top, along(team->region + team->pitch) - above, above);
}

HWY_INLINE void team_totals(const Team* /*team*/, const Lanes* lanes, int count, float* totals) {
  for (int i = 0; i < count; ++i) totals[i] = total(lanes[i]);
}

HWY_INLINE void team_sync(const Team* /*team*/) {}

void team_formula(const Team* team, const float* parameters, Lanes dx, Lanes dy, Lanes* to) {
  std::array<float, kLanes> xs{};
  std::array<std::array<float, kLanes>, 3 + BL_MAX_PARAMETERS> columns{};
  store_lanes(xs.data(), dx);
  const int count = 3 + team->job.parameters;
  for (int lane = 0; lane < kLanes; ++lane) {
    const double* results = team->formula->evaluate(xs[lane], first_lane(dy), parameters);
    for (int i = 0; i < count; ++i) columns[i][lane] = static_cast<float>(results[i]);
  }
  for (int i = 0; i < count; ++i) to[i] = load_lanes(columns[i].data());
}

// clang-format off
#include "backends/cpu/tiles.inl"
#include "backends/cpu/fit_pass.inl"
#include "algorithm/region.inl"
#include "algorithm/normal_equations.inl"
#include "algorithm/careful_terms.inl"
#include "backends/cpu/careful_pass.inl"
#include "algorithm/tracker.inl"
// clang-format on

Team team_for(const Tables& tables, const ImageView& frame, Workspace& workspace) {
  return {tables.job,
          frame,
          workspace.region.get(),
          workspace.pitch,
          workspace.arrays.get(),
          workspace.columns.get(),
          workspace.rounders.get(),
          workspace.scratch.get(),
          workspace.formula.get(),
          workspace.filters.get()};
}

void turn_to(Team& team, const Tables& tables, std::size_t bead) {
  team.left = -1;
  team.top = -1;
  team.bead = tables.beads[bead];
  team.table = &tables.floats[bead * tables.floats_per_bead];
  team.guides = &tables.guides[bead * tables.guides_per_bead];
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
    turn_to(team, tables, i);
    team.next = i + 1 < tables.beads.size() ? prefetcher_for(batch, i + 1, team.filters) : Prefetcher{};
    batch.positions[i] = tables.position(i, follow_bead(&team, &batch.states[i], tables.by_fit()));
  }
}

Symmetry centre_near(const Tables& tables, std::size_t bead, const ImageView& frame, Point start,
                     SymmetryLimits limits, Workspace& workspace) {
  Team team = team_for(tables, frame, workspace);
  turn_to(team, tables, bead);
  team.bead.spike = limits.spike;
  team.bead.window_px = limits.window_px;
  const Centre centre = symmetry_centre(&team, static_cast<float>(start.x_px - team.bead.home_x),
                                        static_cast<float>(start.y_px - team.bead.home_y), 0.02F);
  return {
      {team.bead.home_x + static_cast<double>(centre.x), team.bead.home_y + static_cast<double>(centre.y)},
      centre.strength,
      centre.evidence > 2.0F,
      centre.settled && centre.evidence > 5.0F};
}

void examine(const Tables& tables, const ImageView& region, int home_x, int home_y, Examination& examination,
             Workspace& workspace) {
  Team team = team_for(tables, region, workspace);
  turn_to(team, tables, 0);
  team.bead.home_x = home_x;
  team.bead.home_y = home_y;
  team.listener = &examination;
  const Fit fit = fit_carefully(&team, examination.estimate, true);
  examination.estimate = fit.estimate;
  examination.result = fit.result;
  examination.variance = fit.variance;
  examination.disturbed = fit.disturbed;
}

CpuKernels target_kernels() {
  return {&follow_batch, &centre_near, &examine, hwy::TargetName(HWY_TARGET)};
}

}  // namespace beadloop::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beadloop::kernels {
namespace {

int padded(int length) {
  return (length + 2 * Workspace::kPadding - 1) / Workspace::kPadding * Workspace::kPadding;
}

hwy::AlignedFreeUniquePtr<float[]> ones(int count) {
  auto values = hwy::AllocateAligned<float>(count);
  if (!values) throw std::bad_alloc();
  // Lanes that do not count read these, and must get a finite, positive P.
  std::fill_n(values.get(), count, 1.0F);
  return values;
}

}  // namespace

Workspace::Workspace(const Tables& tables)
    : pitch(padded(tables.job.roi)),
      region(ones(pitch * (tables.job.roi + 8))),
      arrays(ones((4 * BL_MAX_TERMS + 2) * kArrayLength)),
      // A tile is at least 2 px wide and high, and has at most 4 lanes for each pixel of its width.
      columns(ones(kColumnVectors * 4 * pitch)),
      rounders(ones(pitch * pitch / 4 + pitch)),
      scratch(ones(tables.scratch_floats)),
      formula(tables.formula ? std::make_unique<FormulaEvaluator>(*tables.formula) : nullptr),
      filters(tables.filters ? std::make_unique<CpuRegionFilters>(*tables.filters) : nullptr) {}

HWY_EXPORT(target_kernels);

CpuKernels best_cpu_kernels() {
  return HWY_DYNAMIC_DISPATCH(target_kernels)();
}

}  // namespace beadloop::kernels
#endif
