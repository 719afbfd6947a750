// The 16-bit fixed point in which a CPU draws templates. A vector then holds twice as many values, and none
// needs converting. The rounding is about a ten-thousandth of the template's peak.
#if defined(BL_CPU_FIXED_POINT_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_CPU_FIXED_POINT_INL
#undef BL_CPU_FIXED_POINT_INL
#else
#define BL_CPU_FIXED_POINT_INL
#endif

#include "backends/cpu/team.inl"

using ShortTag = hn::Repartition<std::int16_t, Floats>;
using Shorts = hn::Vec<ShortTag>;
constexpr ShortTag kShortTag;
constexpr int kShorts = 2 * kLanes;

struct FixedTaps {
  Shorts a, b, c;

  /// A tap of 1 becomes the largest that there is.
  static HWY_INLINE Shorts fixed(float tap) {
    constexpr float kOne = 32768;
    const float rounded = fmin(fmax(tap * kOne, 1 - kOne), kOne - 1) + kRounder;
    return hn::Set(kShortTag, static_cast<std::int16_t>(std::bit_cast<int>(rounded)));
  }
  HWY_INLINE explicit FixedTaps(Taps taps) : a(fixed(taps.a)), b(fixed(taps.b)), c(fixed(taps.c)) {}

  [[nodiscard]] HWY_INLINE Shorts of(Shorts first, Shorts second, Shorts third) const {
    return hn::MulFixedPoint15(a, first) + hn::MulFixedPoint15(b, second) + hn::MulFixedPoint15(c, third);
  }
};

HWY_INLINE Shorts load_row(const std::int16_t* from) {
  return hn::LoadU(kShortTag, from);
}

/// Some knots at one height, and their slopes along z.
struct Blend {
  Shorts value, slope;
};

/// `plane` is the distance from one of the four planes to the next.
HWY_INLINE Blend blend_at(const std::int16_t* from, std::ptrdiff_t plane, const FixedTaps& value,
                          const FixedTaps& slope) {
  const Shorts c1 = load_row(from + plane);
  const Shorts c2 = load_row(from + 2 * plane);
  const Shorts first = c1 - load_row(from);
  const Shorts third = load_row(from + 3 * plane) - c2;
  return {c1 + value.of(first, c2 - c1, third), slope.of(first, c2 - c1, third)};
}

#endif
