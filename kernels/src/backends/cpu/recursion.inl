// Recursive filters. Each lane of a vector follows a line of its own.
#if defined(BL_CPU_RECURSION_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_CPU_RECURSION_INL
#undef BL_CPU_RECURSION_INL
#else
#define BL_CPU_RECURSION_INL
#endif

#include "backends/cpu/local_passes.inl"

/// Adds one direction's share to `sums`, which is `line` times `own` to begin with, and puts the result in
/// `to`.
template <int kSections, bool kForward>
HWY_INLINE void sweep(const Recursion& recursion, const float* line, const float* sums, float* to,
                      int length) {
  // The compiler cannot know that the stores leave the caller's coefficients alone.
  Lanes p[kSections], q[kSections], r[kSections], from_s[kSections], from_t[kSections];
  Lanes s[kSections], t[kSections];
  const Lanes own = splat(recursion.own);
  const Lanes edge = load_lanes(line + (kForward ? 0 : (length - 1) * kLanes));
  for (int i = 0; i < kSections; ++i) {
    const Section& k = recursion.section[i];
    p[i] = splat(k.p);
    q[i] = splat(k.q);
    r[i] = splat(k.r);
    from_s[i] = splat(kForward ? k.before_s : k.after_s);
    from_t[i] = splat(kForward ? k.before_t : k.after_t);
    s[i] = edge * splat(k.steady_s);
    t[i] = edge * splat(k.steady_t);
  }
  for (int n = 0; n < length; ++n) {
    const int at = (kForward ? n : length - 1 - n) * kLanes;
    const Lanes x = load_lanes(line + at);
    Lanes sum = kForward ? own * x : load_lanes(sums + at);
    for (int i = 0; i < kSections; ++i) {
      sum = mul_add(from_s[i], s[i], mul_add(from_t[i], t[i], sum));
      const Lanes next = mul_add(q[i], t[i], mul_add(p[i], s[i], x));
      t[i] = mul_add(r[i], t[i], s[i]);
      s[i] = next;
    }
    store_lanes(to + at, sum);
  }
}

template <int kSections>
void recurse_in_place(const Recursion& recursion, float* line, float* sums, int length) {
  sweep<kSections, true>(recursion, line, nullptr, sums, length);
  sweep<kSections, false>(recursion, line, sums, line, length);
}

/// `line` holds a vector for each place along the lines.
void recurse_in_place(const Recursion& recursion, float* line, float* sums, int length) {
  if (recursion.sections == 1) recurse_in_place<1>(recursion, line, sums, length);
  if (recursion.sections == BL_MAX_SECTIONS) recurse_in_place<BL_MAX_SECTIONS>(recursion, line, sums, length);
}

/// Four pixels from each of rows[0], rows[4] and so on.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const float* const* rows, int x) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, rows[0] + x);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, rows + hn::MaxLanes(half), x), load_blocks(half, rows, x));
  }
}

template <class Tag>
HWY_INLINE void store_blocks(Tag tag, hn::Vec<Tag> blocks, float* const* rows, int x) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(blocks, tag, rows[0] + x);
  } else {
    const hn::Half<Tag> half;
    store_blocks(half, hn::LowerHalf(half, blocks), rows, x);
    store_blocks(half, hn::UpperHalf(half, blocks), rows + hn::MaxLanes(half), x);
  }
}

/// Transposes each 4x4 block of four vectors.
HWY_INLINE void transpose_blocks(Lanes* v) {
  for (int round = 0; round < 2; ++round) {
    const Lanes a = hn::InterleaveLower(kFloats, v[0], v[2]);
    const Lanes b = hn::InterleaveUpper(kFloats, v[0], v[2]);
    const Lanes c = hn::InterleaveLower(kFloats, v[1], v[3]);
    v[3] = hn::InterleaveUpper(kFloats, v[1], v[3]);
    v[0] = a;
    v[1] = b;
    v[2] = c;
  }
}

/// A tail that decays in a dark area would pass through subnormal numbers, which some CPUs take a hundred
/// times as long over.
class SubnormalsOff {
#if HWY_ARCH_X86
 public:
  SubnormalsOff() { _mm_setcsr(before_ | _MM_FLUSH_ZERO_ON); }
  ~SubnormalsOff() { _mm_setcsr(before_); }
  SubnormalsOff(const SubnormalsOff&) = delete;
  SubnormalsOff& operator=(const SubnormalsOff&) = delete;

 private:
  unsigned before_ = _mm_getcsr();
#endif
};

void recurse_across(const Recursion& recursion, const ImageView& in, const MutableImageView& out, int first,
                    float* work) {
  [[maybe_unused]] const SubnormalsOff guard;
  const int width = in.format.width;
  const int end = std::min(first + kBundleLines, in.format.height);
  for (int top = first; top < end; top += kLanes) {
    std::array<const float*, kLanes> from{};
    std::array<float*, kLanes> to{};
    for (int i = 0; i < kLanes; ++i) {
      from[i] = in.row<float>(std::min(top + i, end - 1));
      to[i] = out.row<float>(std::min(top + i, end - 1));
    }
    Lanes v[4];
    for (int x = 0; x < width; x += 4) {
      for (int i = 0; i < 4; ++i) v[i] = load_blocks(kFloats, &from[i], x);
      transpose_blocks(v);
      for (int i = 0; i < 4; ++i) store_lanes(work + (x + i) * kLanes, v[i]);
    }
    recurse_in_place(recursion, work, work + (width + 3) * kLanes, width);
    for (int x = 0; x < width; x += 4) {
      for (int i = 0; i < 4; ++i) v[i] = load_lanes(work + (x + i) * kLanes);
      transpose_blocks(v);
      for (int i = 0; i < 4; ++i) store_blocks(kFloats, v[i], &to[i], x);
    }
  }
}

void recurse_down(const Recursion& recursion, const ImageView* dividend, const MutableImageView& image,
                  int first, float* work) {
  [[maybe_unused]] const SubnormalsOff guard;
  const int height = image.format.height;
  constexpr int kAhead = 16;
  for (int y = 0; y < height; ++y) {
    const float* later = image.row<float>(std::min(y + kAhead, height - 1)) + first;
    for (int x = 0; x < kBundleLines; x += 16) __builtin_prefetch(later + x);
    for (int x = 0; x < kBundleLines; x += kLanes)
      store_lanes(work + x * height + y * kLanes, load_lanes(image.row<float>(y) + first + x));
  }
  for (int x = 0; x < kBundleLines; x += kLanes)
    recurse_in_place(recursion, work + x * height, work + kBundleLines * height, height);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < kBundleLines; x += kLanes) {
      Lanes value = load_lanes(work + x * height + y * kLanes);
      if (dividend != nullptr) value = flattened(load_lanes(dividend->row<float>(y) + first + x), value);
      store_lanes(image.row<float>(y) + first + x, value);
    }
  }
}

#endif
