// The tracker's pixel loops for CPUs. Highway compiles this file once for each instruction set.
#include "cpu/cpu_team.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/cpu_team.cpp"
#include <hwy/foreach_target.h>
// The order of these two matters.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace beadloop::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::cos, std::fabs, std::log, std::sin, std::sqrt;

using Floats = hn::CappedTag<float, Workspace::kPadding>;
using Words = hn::RebindToUnsigned<Floats>;
using Lanes = hn::Vec<Floats>;
using Bits = hn::Vec<Words>;
using Mask = hn::Mask<Floats>;
constexpr Floats kFloats;
constexpr hn::RebindToSigned<Floats> kInts;
constexpr int kLanes = hn::MaxLanes(kFloats);

// A vector holds a compact tile of pixels, not a run of one row. Their radii then span fewer intervals than
// a vector has lanes, so a register permutation does the table look-up that would otherwise be a gather.
constexpr int kTileHeight = kLanes == 16 ? 4 : 2;
constexpr int kTileWidth = kLanes / kTileHeight;

HWY_INLINE Lanes splat(float value) {
  return hn::Set(kFloats, value);
}
HWY_INLINE Lanes mul_add(Lanes a, Lanes b, Lanes c) {
  return hn::MulAdd(a, b, c);
}
HWY_INLINE Lanes lanes_max(Lanes a, Lanes b) {
  return hn::Max(a, b);
}
HWY_INLINE Lanes rough_reciprocal(Lanes a) {
  const Lanes guess = hn::ApproximateReciprocal(a);
  // Arm's estimate has 8 bits where x86's has 12.
  return HWY_ARCH_X86 ? guess : guess * hn::NegMulAdd(a, guess, splat(2.0F));
}
HWY_INLINE Lanes kept(Mask mask, Lanes a) {
  return hn::IfThenElseZero(mask, a);
}
HWY_INLINE Bits splat_bits(std::uint32_t value) {
  return hn::Set(Words(), value);
}
HWY_INLINE Bits bits_of(Lanes a) {
  return hn::BitCast(Words(), a);
}
HWY_INLINE Lanes lanes_of(Bits a) {
  return hn::BitCast(kFloats, a);
}
HWY_INLINE Bits shift_up_16(Bits a) {
  return hn::ShiftLeft<16>(a);
}
HWY_INLINE Bits shift_down_16(Bits a) {
  return hn::ShiftRight<16>(a);
}
HWY_INLINE float total(Lanes a) {
  return hn::GetLane(hn::SumOfLanes(kFloats, a));
}

#include "shared/pixel_terms.inl"

/// Fetches the next bead's rows a few at a time, so that memory works while this bead is fitted.
struct Prefetcher {
  const std::byte* row = nullptr;
  std::size_t stride_bytes = 0;
  std::size_t row_bytes = 0;
  int rows = 0;

  HWY_INLINE void advance() {
    for (int i = 0; i < kTileHeight && rows > 0; ++i, --rows, row += stride_bytes) {
      for (std::size_t at = 0; at < row_bytes; at += 64) __builtin_prefetch(row + at, 0, 2);
      __builtin_prefetch(row + row_bytes - 1, 0, 2);
    }
  }
};

struct Team {
  Job job;
  ImageView frame;
  float* region;
  std::ptrdiff_t pitch;
  float* arrays;
  std::ptrdiff_t array_length;
  Bead bead{};
  const float* table = nullptr;
  const Guide* guides = nullptr;
  int left = -1;
  int top = -1;
  float peak = 0;
  Prefetcher next;

  enum Array : std::uint8_t {
    kP0,
    kP1,
    kP2P3,
    kZ0Z1,
    kBlended,
    kBlendedSlope,
    kNearestDx2,
    kRounders,
    kColumns
  };
  [[nodiscard]] float* array(int index) const { return arrays + index * array_length; }
};

template <class Pixel>
HWY_INLINE Lanes load_pixels(const Pixel* pixels) {
  if constexpr (std::is_same_v<Pixel, float>) {
    return hn::LoadU(kFloats, pixels);
  } else {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<Pixel, Floats>(), pixels)));
  }
}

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
  team->peak = hn::GetLane(hn::MaxOfLanes(kFloats, peak));
}

void team_load(Team* team) {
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
  return team->peak >= team->job.full_scale;
}

void team_profile(Team* team, const float* rows, float t, int pieces) {
  const Weights value = spline_weights(t);
  const Weights slope = spline_slopes(t);
  const std::ptrdiff_t length = team->job.row_length;
  float* p = team->array(Team::kBlended);
  float* z = team->array(Team::kBlendedSlope);
  const auto at = [](const float* from) HWY_ATTR { return hn::LoadU(kFloats, from); };
  for (int i = 0; i < pieces + 3; i += kLanes) {
    const float* c = rows + i;
    hn::Store(blend_positive(value, at(c), at(c + length), at(c + 2 * length), at(c + 3 * length)), kFloats,
              p + i);
    hn::Store(blend(slope, at(c), at(c + length), at(c + 2 * length), at(c + 3 * length)), kFloats, z + i);
  }
  for (int i = 0; i < pieces; i += kLanes) {
    const Piece piece = make_piece(at(p + i), at(p + i + 1), at(p + i + 2), at(p + i + 3),  //
                                   at(z + i), at(z + i + 1), at(z + i + 2), at(z + i + 3));
    hn::Store(piece.p0, kFloats, team->array(Team::kP0) + i);
    hn::Store(piece.p1, kFloats, team->array(Team::kP1) + i);
    hn::Store(piece.p2_p3, kFloats, team->array(Team::kP2P3) + i);
    hn::Store(piece.z0_z1, kFloats, team->array(Team::kZ0Z1) + i);
  }
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_tile(Tag tag, const float* corner, std::ptrdiff_t pitch) {
  constexpr int kRows = hn::MaxLanes(Tag()) / kTileWidth;
  if constexpr (kRows == 1) {
    return hn::LoadU(tag, corner);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_tile(half, corner + kRows / 2 * pitch, pitch),
                       load_tile(half, corner, pitch));
  }
}

/// How many tiles lie wholly before `position`, within a region.
HWY_INLINE int tiles_before(float position, int tile_size, int roi) {
  return static_cast<int>(std::clamp(position, 0.0F, static_cast<float>(roi - 1))) / tile_size;
}

/// What all tiles of a column share. Adding these spares the multipliers, which bound the loop.
struct Column {
  Lanes dx, dx2, light;
};

FitSums team_fit(Team* team, FitPass pass) {
  const int roi = team->job.roi;
  const float knots = team->job.knots_per_px;
  const float px = 1.0F / knots;
  const int first_column = tiles_before((pass.x - pass.radius) * px + 1, kTileWidth, roi);
  const int columns = tiles_before((pass.x + pass.radius) * px, kTileWidth, roi) + 1 - first_column;
  const int first_row = tiles_before((pass.y - pass.radius) * px + 1, kTileHeight, roi);
  const int last_row = tiles_before((pass.y + pass.radius) * px, kTileHeight, roi);

  const auto lane = hn::Iota(kInts, 0);
  const Lanes lane_x = hn::ConvertTo(kFloats, hn::And(lane, hn::Set(kInts, kTileWidth - 1)));
  const Lanes lane_y = hn::ConvertTo(kFloats, hn::ShiftRight<kTileWidth / 2>(lane));
  // Lanes beyond the region get an offset that puts them outside every disc.
  const auto offsets = [&](Lanes index, float centre) HWY_ATTR {
    return hn::IfThenElse(index < splat(static_cast<float>(roi)),
                          mul_add(index, splat(knots), splat(-centre)), splat(pass.radius + 1));
  };
  const auto gap2 = [&](Lanes start, int size, float centre) HWY_ATTR {
    const Lanes before = mul_add(start, splat(knots), splat(-centre));
    const Lanes gap =
        hn::Max(hn::Max(before, splat(static_cast<float>(1 - size) * knots) - before), splat(0.0F));
    return gap * gap;
  };

  auto* HWY_RESTRICT shared = reinterpret_cast<Column*>(team->array(Team::kColumns));
  float* HWY_RESTRICT nearest_dx2 = team->array(Team::kNearestDx2);
  float* HWY_RESTRICT rounders = team->array(Team::kRounders);
  for (int i = 0; i < columns; ++i) {
    const Lanes index = lane_x + splat(static_cast<float>((first_column + i) * kTileWidth));
    const Lanes dx = offsets(index, pass.x);
    shared[i].dx = dx;
    shared[i].dx2 = dx * dx;
    shared[i].light = dx * splat(pass.tilt_x);
  }
  for (int i = 0; i < columns; i += kLanes) {
    const Lanes start = hn::Iota(kFloats, static_cast<float>(first_column + i)) * splat(kTileWidth);
    hn::Store(gap2(start, kTileWidth, pass.x), kFloats, nearest_dx2 + i);
  }

  const float* pieces = team->arrays;
  const std::ptrdiff_t length = team->array_length;
  const std::ptrdiff_t pitch = team->pitch;
  FitLanes lanes = no_fit_terms();
  for (int row = first_row; row <= last_row; ++row) {
    team->next.advance();
    const Lanes top = splat(static_cast<float>(row * kTileHeight));
    const Lanes dy = offsets(top + lane_y, pass.y);
    const Lanes dy2 = mul_add(dy, dy, splat(1e-12F));
    const Lanes row_light = mul_add(dy, splat(pass.tilt_y), splat(pass.light));
    // Each tile's window into the profile starts at the interval of its innermost point.
    const Lanes nearest_dy2 = gap2(top, kTileHeight, pass.y);
    for (int i = 0; i < columns; i += kLanes) {
      const Lanes nearest =
          hn::Min(hn::Sqrt(hn::Load(kFloats, nearest_dx2 + i) + nearest_dy2), splat(pass.radius));
      hn::Store(splat(BL_ROUNDER) - (nearest - splat(0.01F)), kFloats, rounders + i);
    }

    const float half_chord = sqrt(std::max(pass.radius * pass.radius - hn::GetLane(nearest_dy2), 0.0F));
    const int first =
        std::max(tiles_before((pass.x - half_chord) * px + 1, kTileWidth, roi) - first_column, 0);
    const int last =
        std::min(tiles_before((pass.x + half_chord) * px, kTileWidth, roi) - first_column, columns - 1);
    const float* tiles =
        team->region + pitch * row * kTileHeight + static_cast<std::ptrdiff_t>(first_column) * kTileWidth;
    FitRow row_sums = {splat(0.0F), splat(0.0F)};
    // The square root runs one tile ahead, which shortens the chain that each tile waits on.
    Lanes next_r = hn::Sqrt(shared[first].dx2 + dy2);
    for (std::ptrdiff_t i = first; i <= last; ++i) {
      const Lanes r = next_r;
      next_r = hn::Sqrt(shared[i + 1].dx2 + dy2);
      const Lanes rounder = splat(rounders[i]);
      const Lanes rounded = r + rounder;
      const auto index =
          hn::IndicesFromVec(kFloats, hn::And(hn::BitCast(kInts, rounded), hn::Set(kInts, kLanes - 1)));
      const float* window = pieces + (std::bit_cast<int>(BL_ROUNDER) - std::bit_cast<int>(rounders[i]));
      const auto look_up = [&](Team::Array array) HWY_ATTR {
        return hn::TableLookupLanes(hn::LoadU(kFloats, window + array * length), index);
      };
      const Piece piece = {look_up(Team::kP0), look_up(Team::kP1), look_up(Team::kP2P3),
                           look_up(Team::kZ0Z1)};
      add_fit_terms(&lanes, &row_sums, piece, r - (rounded - rounder),
                    load_tile(kFloats, tiles + i * kTileWidth, pitch) - splat(pass.offset),
                    shared[i].light + row_light, shared[i].dx,
                    hn::ApproximateReciprocalSqrt(shared[i].dx2 + dy2), r < splat(pass.radius));
    }
    add_fit_row(&lanes, row_sums, dy);
  }
  FitSums sums{};
#define BL_TOTAL_FIELD(name) sums.name = total(lanes.name);
  BL_FIT_SUMS(BL_TOTAL_FIELD)
  return sums;
}

SymmetrySums team_symmetry(Team* team, SymmetryPass pass) {
  const std::ptrdiff_t pitch = team->pitch;
  const int last = team->job.roi - 2;
  const Lanes inverse_radius2 = splat(1.0F / (pass.radius * pass.radius));
  const auto at = [](const float* from) HWY_ATTR { return hn::LoadU(kFloats, from); };
  SymmetryLanes lanes = no_symmetry_terms();
  const int bottom = std::min(static_cast<int>(pass.y + pass.radius), last);
  for (int y = std::max(static_cast<int>(pass.y - pass.radius) + 1, 1); y <= bottom; ++y) {
    team->next.advance();
    const float dy = static_cast<float>(y) - pass.y;
    const float half_chord = sqrt(std::max(pass.radius * pass.radius - dy * dy, 0.0F));
    const int right = std::min(static_cast<int>(pass.x + half_chord), last);
    // Lanes past the chord, and so past the row, have no weight.
    for (int x = std::max(static_cast<int>(pass.x - half_chord) + 1, 1); x <= right; x += kLanes) {
      const float* middle = team->region + y * pitch + x;
      const float* above = middle - pitch;
      const float* below = middle + pitch;
      const Lanes gx = scharr(at(above + 1) - at(above - 1), at(middle + 1) - at(middle - 1),
                              at(below + 1) - at(below - 1));
      const Lanes gy =
          scharr(at(below - 1) - at(above - 1), at(below) - at(above), at(below + 1) - at(above + 1));
      const Lanes dx = hn::Iota(kFloats, 0) + splat(static_cast<float>(x) - pass.x);
      add_symmetry_terms(&lanes, at(middle), gx, gy, dx, splat(dy), inverse_radius2);
    }
  }
  SymmetrySums sums{};
  BL_SYMMETRY_SUMS(BL_TOTAL_FIELD)
  return sums;
}

#include "shared/tracker.inl"

Team team_for(const Tables& tables, const ImageView& frame, Workspace& workspace) {
  return {tables.job,
          frame,
          workspace.region.get(),
          workspace.pitch,
          workspace.arrays.get(),
          workspace.array_length};
}

Prefetcher prefetcher_for(const CpuBatch& batch, std::size_t index) {
  const Job& job = batch.tables->job;
  const Bead& bead = batch.tables->beads[index];
  const Estimate& last = batch.states[index].last;
  const ImageView region =
      batch.frame.crop(region_start(bead.home_x, last.x, job.roi, job.width),
                       region_start(bead.home_y, last.y, job.roi, job.height), job.roi, job.roi);
  return {region.data, region.stride_bytes, region.format.row_bytes(), job.roi};
}

void follow_batch(const CpuBatch& batch, Workspace& workspace) {
  const Tables& tables = *batch.tables;
  Team team = team_for(tables, batch.frame, workspace);
  for (std::size_t i = batch.first; i < batch.end; ++i) {
    team.bead = tables.beads[i];
    team.table = &tables.splines[i * tables.splines_per_bead()];
    team.guides = &tables.guides[i * tables.guides_per_bead()];
    team.next = i + 1 < batch.end ? prefetcher_for(batch, i + 1) : Prefetcher{};
    batch.positions[i] = tables.position(i, follow_bead(&team, &batch.states[i]));
  }
}

Point centre_near(const Tables& tables, std::size_t bead, const ImageView& frame, Point start,
                  Workspace& workspace) {
  Team team = team_for(tables, frame, workspace);
  team.bead = tables.beads[bead];
  const Centre centre = symmetry_centre(&team, static_cast<float>(start.x_px - team.bead.home_x),
                                        static_cast<float>(start.y_px - team.bead.home_y), 0.02F);
  const bool plausible = centre.evidence > 2.0F && std::hypot(centre.x, centre.y) < team.bead.reach_px;
  if (!plausible) return start;
  return {team.bead.home_x + static_cast<double>(centre.x), team.bead.home_y + static_cast<double>(centre.y)};
}

CpuKernels target_kernels() {
  return {&follow_batch, &centre_near, hwy::TargetName(HWY_TARGET)};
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

// Eight arrays of the profile's length, then three vectors for each column of tiles.
Workspace::Workspace(const Job& job)
    : pitch(padded(job.roi)),
      array_length(padded(std::max(job.row_length + kPadding, job.roi / 2))),
      region(ones(pitch * (job.roi + 4))),
      arrays(ones(8 * array_length + 3 * 4 * pitch)) {}

HWY_EXPORT(target_kernels);

CpuKernels best_cpu_kernels() {
  return HWY_DYNAMIC_DISPATCH(target_kernels)();
}

}  // namespace beadloop::kernels
#endif
