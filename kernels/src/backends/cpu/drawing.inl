// Drawing a template on a CPU.
#if defined(BL_CPU_DRAWING_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_CPU_DRAWING_INL
#undef BL_CPU_DRAWING_INL
#else
#define BL_CPU_DRAWING_INL
#endif

#include "backends/cpu/turning.inl"

enum DrawnPart : std::uint8_t { kValue, kSlopeX, kSlopeY, kSlopeZ, kBendX, kBendY, kSlopeAngle = kBendX };
constexpr std::ptrdiff_t kDrawnPitch = std::ptrdiff_t{Workspace::kDrawnParts} * kShorts;

struct Sample {
  Lanes value, x, y, z, last;
};

struct Walker {
  const std::int16_t* row;
  const std::byte* wanted_next;
};

template <bool kSlopes>
HWY_NOINLINE void blend_planes(const Team& team, const View& view, Box box) {
  const std::ptrdiff_t side = team.job.fit.side;
  const std::ptrdiff_t plane = side * side;
  const std::ptrdiff_t pitch = Workspace::blended_pitch(team.job.roi);
  const FixedTaps value(view.z.value);
  const FixedTaps slope(view.z.slope);
  const int columns = box.right - box.left + 4;
  const std::int16_t* from = view.planes + (view.row + box.top) * side + view.column + box.left;
  std::int16_t* to = team.blended;
  for (int y = box.top; y <= box.bottom + 3; ++y, from += side, to += 2 * pitch) {
    for (int x = 0; x < columns; x += kShorts) {
      const Blend blend = blend_at(from + x, plane, value, slope);
      hn::Store(blend.value, kShortTag, to + x);
      if constexpr (kSlopes) hn::Store(blend.slope, kShortTag, to + pitch + x);
    }
  }
}

HWY_INLINE void team_blend(Team* team, const View* view, Box box, int detail) {
  detail == BL_VALUE ? blend_planes<false>(*team, *view, box) : blend_planes<true>(*team, *view, box);
  if (view->turning != 0) add_turning_part(*team, *view, box);
}

/// Filters one vector's columns across and then down. kAcross and kDown say which give a value, and not a
/// derivative. With kBoth, the part after the next also gets the rows filtered down by `also`.
template <bool kAcross, bool kDown, bool kBoth = false>
HWY_NOINLINE void draw_part(const std::int16_t* from, std::ptrdiff_t pitch, int rows, Taps across_taps,
                            Taps down_taps, Taps also_taps, std::int16_t* to) {
  const FixedTaps across(across_taps);
  const FixedTaps down(down_taps);
  const FixedTaps also(also_taps);
  const auto next_row = [&]() HWY_ATTR {
    const Shorts c1 = load_row(from + 1);
    const Shorts c2 = load_row(from + 2);
    const Shorts sum = across.of(c1 - load_row(from), c2 - c1, load_row(from + 3) - c2);
    from += pitch;
    return kAcross ? c1 + sum : sum;
  };
  const Shorts c0 = next_row();
  Shorts c1 = next_row();
  Shorts c2 = next_row();
  Shorts first = c1 - c0;
  Shorts second = c2 - c1;
#pragma GCC unroll 4
  for (int y = 0; y < rows; ++y, to += kDrawnPitch) {
    const Shorts c3 = next_row();
    const Shorts third = c3 - c2;
    const Shorts sum = down.of(first, second, third);
    hn::Store(kDown ? c1 + sum : sum, kShortTag, to);
    if constexpr (kBoth)
      hn::Store(also.of(first, second, third), kShortTag, to + std::ptrdiff_t{kSlopeY} * kShorts);
    c1 = c2;
    c2 = c3;
    first = second;
    second = third;
  }
}

// Every other strip draws the template for itself and for the next.
HWY_INLINE Walker start_walk(Team* team, const View* view, Box box, Strip strip, int detail) {
  const int x = strip.x - box.left;
  const int rows = box.bottom - box.top + 1;
  team->next.advance(kLanes * rows / team->job.roi);
  const std::byte* wanted_next = team->next.take_lines(rows, team->region);
  if (x % kShorts != 0) return {team->drawn + kLanes, wanted_next};
  const std::ptrdiff_t half = Workspace::blended_pitch(team->job.roi);
  const std::int16_t* from = team->blended + x;
  const auto part = [&](std::ptrdiff_t which) { return team->drawn + which * kShorts; };
  const AxisTaps& across = view->x;
  const AxisTaps& down = view->y;
  if (detail == BL_VALUE) {
    draw_part<true, true>(from, 2 * half, rows, across.value, down.value, {}, part(kValue));
    return {team->drawn, wanted_next};
  }
  draw_part<true, true, true>(from, 2 * half, rows, across.value, down.value, down.slope, part(kValue));
  draw_part<false, true>(from, 2 * half, rows, across.slope, down.value, {}, part(kSlopeX));
  draw_part<true, true>(from + half, 2 * half, rows, across.value, down.value, {}, part(kSlopeZ));
  if (detail == BL_CURVATURE) {
    draw_part<false, true>(from, 2 * half, rows, across.bend, down.value, {}, part(kBendX));
    draw_part<true, false>(from, 2 * half, rows, across.value, down.bend, {}, part(kBendY));
  } else if (detail == BL_ANGLE_SLOPE) {
    draw_part<true, true>(team->turning->angle_slopes.get() + x, half, rows, across.value, down.value, {},
                          part(kSlopeAngle));
  }
  return {team->drawn, wanted_next};
}

HWY_INLINE Sample next_sample(const View* /*view*/, Walker* walker, int detail) {
  const std::int16_t* row = walker->row;
  walker->row += kDrawnPitch;
  __builtin_prefetch(walker->wanted_next, 0, 2);
  walker->wanted_next += Prefetcher::kLineBytes;
  const auto part = [row](std::ptrdiff_t which) HWY_ATTR { return load_shorts(row + which * kShorts); };
  const Lanes none = splat(0.0F);
  if (detail == BL_VALUE) return {part(kValue), none, none, none, none};
  Sample sample{part(kValue), part(kSlopeX), part(kSlopeY), part(kSlopeZ), none};
  if (detail == BL_CURVATURE) sample.last = part(kBendX) + part(kBendY);
  if (detail == BL_ANGLE_SLOPE) sample.last = part(kSlopeAngle);
  return sample;
}

#endif
