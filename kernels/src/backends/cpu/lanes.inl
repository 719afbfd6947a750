// The dialect's Lanes, on Highway's vectors. The includer has named Highway's namespace `hn`.
#if defined(BL_CPU_LANES_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_CPU_LANES_INL
#undef BL_CPU_LANES_INL
#else
#define BL_CPU_LANES_INL
#endif

using Floats = hn::CappedTag<float, 16>;
using Words = hn::RebindToUnsigned<Floats>;
using Lanes = hn::Vec<Floats>;
using Bits = hn::Vec<Words>;
using Mask = hn::Mask<Floats>;
constexpr Floats kFloats;
constexpr hn::RebindToSigned<Floats> kInts;
constexpr int kLanes = hn::MaxLanes(kFloats);

// The C library's are calls. These are one instruction, and drop a NaN only if it comes first.
HWY_INLINE float fmin(float a, float b) {
  return a < b ? a : b;
}
HWY_INLINE float fmax(float a, float b) {
  return a > b ? a : b;
}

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
HWY_INLINE Lanes keep_if(Mask mask, Lanes a) {
  return hn::IfThenElseZero(mask, a);
}
HWY_INLINE Bits splat_bits(std::uint32_t value) {
  return hn::Set(Words(), value);
}
HWY_INLINE Bits shift_down_16(Bits a) {
  return hn::ShiftRight<16>(a);
}
HWY_INLINE float total(Lanes a) {
  return hn::GetLane(hn::SumOfLanes(kFloats, a));
}

HWY_INLINE float largest(Lanes a) {
  return hn::GetLane(hn::MaxOfLanes(kFloats, a));
}
HWY_INLINE float first_lane(Lanes a) {
  return hn::GetLane(a);
}
HWY_INLINE Lanes lane_numbers() {
  return hn::Iota(kFloats, 0);
}
HWY_INLINE Lanes lanes_min(Lanes a, Lanes b) {
  return hn::Min(a, b);
}
HWY_INLINE Lanes lanes_abs(Lanes a) {
  return hn::Abs(a);
}
HWY_INLINE Lanes lanes_sqrt(Lanes a) {
  return hn::Sqrt(a);
}
HWY_INLINE Lanes lanes_exp(Lanes a) {
  return hn::Exp(kFloats, a);
}
HWY_INLINE Lanes load_lanes(const float* from) {
  return hn::LoadU(kFloats, from);
}
HWY_INLINE Lanes load_global(const float* from) {
  return hn::LoadU(kFloats, from);
}
HWY_INLINE void store_global(float* to, Lanes a) {
  hn::StoreU(a, kFloats, to);
}
HWY_INLINE void store_lanes(float* to, Lanes a) {
  hn::StoreU(a, kFloats, to);
}

template <class Pixel>
HWY_INLINE Lanes load_pixels(const Pixel* pixels) {
  if constexpr (std::is_same_v<Pixel, float>) {
    return hn::LoadU(kFloats, pixels);
  } else {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<Pixel, Floats>(), pixels)));
  }
}

HWY_INLINE Lanes load_shorts(const short* from) {
  return load_pixels(from);
}

HWY_INLINE Lanes load_by_block(const float* row, int x) {
  static_assert(BL_BLOCK_PX == 4);
  return hn::TableLookupLanes(load_lanes(row + (x >> 2)),
                              hn::IndicesFromVec(kFloats, hn::ShiftRight<2>(hn::Iota(kInts, x & 3))));
}

/// Joins each four values that follow each other, by pairs.
template <class Join>
HWY_INLINE Lanes joined_by_fours(const float* from, Join join) {
  const auto pairs = [&](Lanes low, Lanes high) HWY_ATTR {
    return join(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
  };
  const auto vector = [&](std::ptrdiff_t i) HWY_ATTR { return load_lanes(from + i * kLanes); };
  return pairs(pairs(vector(0), vector(1)), pairs(vector(2), vector(3)));
}
HWY_INLINE Lanes block_sums(const float* from) {
  return joined_by_fours(from, [](Lanes a, Lanes b) HWY_ATTR { return a + b; });
}
HWY_INLINE Lanes block_maxima(const float* from) {
  return joined_by_fours(from, [](Lanes a, Lanes b) HWY_ATTR { return hn::Max(a, b); });
}

#endif
