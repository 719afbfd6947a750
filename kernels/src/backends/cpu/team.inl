// The dialect's Team on a CPU: one thread, with the region as floats.
#if defined(BL_CPU_TEAM_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_CPU_TEAM_INL
#undef BL_CPU_TEAM_INL
#else
#define BL_CPU_TEAM_INL
#endif

#include "backends/cpu/lanes.inl"

static_assert(kLanes <= Workspace::kPadding);

// Adding this to a small float rounds it to an integer, which is then in the low bits of the sum.
constexpr float kRounder = 12582912.0F;

struct Team {
  Job job;
  ImageView frame;
  float* region;
  std::ptrdiff_t pitch;
  std::int16_t* blended;
  std::int16_t* drawn;
  TurningRoom* turning;
  float* scratch;
  FormulaEvaluator* formula;
  const CpuRegionFilters* filters;
  ImageView sensor{};
  Bead bead{};
  const Lead* lead = nullptr;
  const float* table = nullptr;
  float* memory = nullptr;
  int left = -1;
  int top = -1;
  float work = 0;
  bool saturated = false;
  bool by_rings = false;
  static constexpr bool may_turn = true;
  Prefetcher next;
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

inline Rect region_at(int left, int top, int roi) {
  return {left, top, left + roi - 1, top + roi - 1};
}

inline void team_load(Team* team) {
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

HWY_INLINE bool team_saturated(const Team* team) {
  return team->saturated;
}

// clang-format off
#define BL_EACH_ROW(y, first, last) for (int y = (first); y <= (last); ++y)
#define BL_EACH_COLUMN(x, first, last) for (int x = (first); x <= (last); x += kLanes)
#define BL_EACH_ITEM(i, count) for (int i = 0; i < (count); i += kLanes)
#define BL_EACH_BY_MEMBER(i, count) for (int i = 0; i < (count); ++i)
#define BL_EACH_STRIP(strip, box) \
  for (Strip strip = {(box).left, (box).top, (box).bottom}; strip.x <= (box).right; strip.x += kLanes)
#define BL_HAS_FORMULA(team) ((team)->formula != nullptr)
// clang-format on

HWY_INLINE bool team_leads(const Team* /*team*/) {
  return true;
}

HWY_INLINE Lanes team_pixels(const Team* team, int x, int y) {
  return load_lanes(team->region + y * team->pitch + x);
}

struct RegionCursor {
  const float* pixels;
  std::ptrdiff_t pitch;
};

HWY_INLINE RegionCursor region_cursor(const Team* team, int x, int y) {
  return {team->region + y * team->pitch + x, team->pitch};
}

HWY_INLINE Lanes next_pixels(RegionCursor* cursor) {
  const Lanes pixels = load_lanes(cursor->pixels);
  cursor->pixels += cursor->pitch;
  return pixels;
}

HWY_INLINE Lanes team_interpolate(const Team* team, Lanes x, Lanes y) {
  const Lanes left = hn::Floor(x);
  const Lanes top = hn::Floor(y);
  const Lanes rounded = mul_add(top, splat(static_cast<float>(team->pitch)), left + splat(kRounder));
  const auto index = hn::BitCast(kInts, rounded) - hn::Set(kInts, std::bit_cast<int>(kRounder));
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

inline void team_formula(const Team* team, const float* parameters, Lanes x, Lanes y, Lanes* to) {
  std::array<float, kLanes> xs{};
  std::array<std::array<float, kLanes>, 3 + BL_MAX_PARAMETERS> columns{};
  store_lanes(xs.data(), x);
  const int count = 3 + team->job.parameters;
  for (int lane = 0; lane < kLanes; ++lane) {
    const double* results = team->formula->evaluate(xs[lane], first_lane(y), parameters);
    for (int i = 0; i < count; ++i) columns[i][lane] = static_cast<float>(results[i]);
  }
  for (int i = 0; i < count; ++i) to[i] = load_lanes(columns[i].data());
}

#endif
