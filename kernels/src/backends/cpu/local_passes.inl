// Passes in which each pixel depends on a few near it. None reads outside its patch.
#if defined(BL_CPU_LOCAL_PASSES_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_CPU_LOCAL_PASSES_INL
#undef BL_CPU_LOCAL_PASSES_INL
#else
#define BL_CPU_LOCAL_PASSES_INL
#endif

#include "backends/cpu/lanes.inl"

template <class Pixel = float>
HWY_INLINE const Pixel* pixels_at(const Patch& patch, int x, int y) {
  return reinterpret_cast<const Pixel*>(patch_row(&patch, y)) + (x - patch.rect.left);
}

HWY_INLINE Lanes flattened(Lanes pixels, Lanes light) {
  return keep_if(light > splat(BL_MIN_LIGHT), pixels / light);
}

template <class Pixel, bool kGains, bool kOffsets>
void point_pass(const Pass& pass, const float* constants, const Patch& in, const Target& out) {
  const Rect rect = out.rect;
  const int last = rect.right - rect.left + 1 - kLanes;
  float* to = out.pixels;
  for (int y = rect.top; y <= rect.bottom; ++y, to += out.pitch) {
    const Pixel* from = pixels_at<Pixel>(in, rect.left, y);
    const float* maps = constants + y * pass.pitch + rect.left;
    const float* gains = kGains ? maps + pass.weights : nullptr;
    const float* offsets = kOffsets ? maps + pass.offsets : nullptr;
    const auto convert = [&](int x) HWY_ATTR {
      Lanes value = load_pixels(from + x);  // NOLINT(misc-const-correctness): the other variants change it
      if constexpr (kGains) value = value * load_lanes(gains + x);
      if constexpr (kOffsets) value = value + load_lanes(offsets + x);
      store_lanes(to + x, value);
    };
    for (int x = 0; x < last; x += kLanes) convert(x);
    if (last >= 0) convert(last);
    for (int x = 0; last < 0 && x < last + kLanes; ++x) {
      to[x] = static_cast<float>(from[x]) * (kGains ? gains[x] : 1) + (kOffsets ? offsets[x] : 0);
    }
  }
}

void fill_masked(const Pass& pass, const float* constants, const Patch& in, const Target& out) {
  const Rect rect = out.rect;
  for (int y = rect.top; y <= rect.bottom; ++y) {
    const float* gains = constants + pass.weights + y * pass.pitch;
    for (int left = rect.left; left <= rect.right; left += kLanes) {
      if (hn::AllFalse(kFloats, load_lanes(gains + left) == splat(0.0F))) continue;
      for (int x = left; x < left + kLanes && x <= rect.right; ++x) {
        if (gains[x] == 0)
          out.pixels[(y - rect.top) * out.pitch + x - rect.left] = filling(&pass, constants, &in, x, y);
      }
    }
  }
}

template <class Pixel>
void point_pass(const Pass& pass, const float* constants, const Patch& in, const Target& out) {
  constexpr std::array kVariants{&point_pass<Pixel, false, false>, &point_pass<Pixel, false, true>,
                                 &point_pass<Pixel, true, false>, &point_pass<Pixel, true, true>};
  kVariants[(pass.weights < 0 ? 0 : 2) + (pass.offsets < 0 ? 0 : 1)](pass, constants, in, out);
  if (pass.masked != 0) fill_masked(pass, constants, in, out);
}

/// `count` pixels of a row from column `x`: where they lie or, if the patch lacks some, in `spare`.
HWY_INLINE const float* run_of(const Patch& in, int x, int y, int count, float* spare) {
  if (x >= in.rect.left && x + count - 1 <= in.rect.right) return pixels_at(in, x, y);
  const int before = clamp_int(in.rect.left - x, 0, count);
  const int end = clamp_int(in.rect.right + 1 - x, before, count);
  std::fill_n(spare, before, *pixels_at(in, in.rect.left, y));
  if (end > before) std::copy_n(pixels_at(in, x + before, y), end - before, spare + before);
  std::fill(spare + end, spare + count, *pixels_at(in, in.rect.right, y));
  return spare;
}

constexpr int kMostVectors = 8;

template <int kVectors>
HWY_INLINE void convolve_run(const Pass& pass, const float* weights, const Patch& in, const Patch& dividend,
                             int x, int y, float* to) {
  float spare[kMostVectors * kLanes + BL_MAX_TAPS];
  Lanes sums[kVectors];
  for (Lanes& sum : sums) sum = splat(pass.bias);
  const int count = kVectors * kLanes + pass.columns - 1;
  for (int row = 0; row < pass.rows; ++row) {
    const float* from = run_of(in, x + pass.left, y + pass.top + row, count, spare);
    for (int column = 0; column < pass.columns; ++column) {
      const Lanes weight = splat(*weights++);
      for (int i = 0; i < kVectors; ++i)
        sums[i] = mul_add(weight, load_lanes(from + column + i * kLanes), sums[i]);
    }
  }
  if (pass.divides != 0) {
    const float* from = run_of(dividend, x, y, kVectors * kLanes, spare);
    for (int i = 0; i < kVectors; ++i) sums[i] = flattened(load_lanes(from + i * kLanes), sums[i]);
  }
  for (int i = 0; i < kVectors; ++i) store_lanes(to + i * kLanes, sums[i]);
}

/// The last run overlaps the one before it.
template <int kVectors>
void convolve(const Pass& pass, const float* weights, const Patch& in, const Patch& dividend,
              const Target& out) {
  const Rect rect = out.rect;
  const int width = rect.right - rect.left + 1;
  if constexpr (kVectors > 1) {
    if (width % (kVectors * kLanes) != 0 && width < 3 * kVectors * kLanes)
      return convolve<kVectors / 2>(pass, weights, in, dividend, out);
  }
  const int last = std::max(width - kVectors * kLanes, 0);
  for (int y = rect.top; y <= rect.bottom; ++y) {
    for (int x = 0; x < width; x += kVectors * kLanes) {
      const int at = std::min(x, last);
      convolve_run<kVectors>(pass, weights, in, dividend, rect.left + at, y,
                             out.pixels + (y - rect.top) * out.pitch + at);
    }
  }
}

void resample(const Pass& pass, const float* constants, const Patch& in, const Target& out) {
  constexpr int kRun = 64;
  // No pass shrinks an image more than 16 times.
  std::array<float, 17 * kRun> line;   // NOLINT(*-member-init)
  std::array<float, 17 * kRun> spare;  // NOLINT(*-member-init)
  const int taps = pass.columns;
  const auto entry = [&](int i) { return constants + pass.weights + i * (taps + 1); };
  const Rect rect = out.rect;
  for (int y = rect.top; y <= rect.bottom; ++y) {
    float* to = out.pixels + (y - rect.top) * out.pitch;
    for (int left = rect.left; left <= rect.right; left += kRun) {
      const int right = std::min(left + kRun - 1, rect.right);
      const auto first = static_cast<int>(*entry(left));
      const int count = static_cast<int>(*entry(right)) + taps - first;
      for (int row = 0; row < taps; ++row) {
        const float* from = run_of(in, first, static_cast<int>(*entry(y)) + row, count, spare.data());
        const float weight = entry(y)[1 + row];
        for (int i = 0; i < count; ++i) line[i] = weight * from[i] + (row == 0 ? 0 : line[i]);
      }
      for (int x = left; x <= right; ++x) {
        const float* own = entry(x);
        const float* from = &line[static_cast<int>(own[0]) - first];
        float sum = own[1] * from[0];
        if (taps > 1) sum += own[2] * from[1];
        for (int i = 2; i < taps; ++i) sum += own[1 + i] * from[i];
        *to++ = sum;
      }
    }
  }
}

void run_pass(const Pass& pass, const float* constants, const Patch& in, const Patch& dividend,
              const Target& out) {
  if (pass.kind == BL_CONVOLVE)
    return convolve<kMostVectors>(pass, constants + pass.weights, in, dividend, out);
  if (pass.kind == BL_RESAMPLE) return resample(pass, constants, in, out);
  if (in.bytes == 1) return point_pass<std::uint8_t>(pass, constants, in, out);
  if (in.bytes == 2) return point_pass<std::uint16_t>(pass, constants, in, out);
  point_pass<float>(pass, constants, in, out);
}

template <class Pixel>
bool any_saturated(const RegionJob& job, const float* constants, const Patch& sensor, Rect rect) {
  if (job.full_scale > static_cast<float>(hwy::HighestValue<Pixel>())) return false;
  const hn::CappedTag<Pixel, 16> tag;
  const int last = rect.right - rect.left + 1 - static_cast<int>(hn::MaxLanes(tag));
  const auto limit = hn::Set(tag, static_cast<Pixel>(job.full_scale));
  const auto reached = [&](int first_row, int last_row) HWY_ATTR {
    if (last < 0) return true;
    auto peak = hn::Zero(tag);
    for (int y = first_row; y <= last_row; ++y) {
      const Pixel* row = pixels_at<Pixel>(sensor, rect.left, y);
      auto row_peak = hn::LoadU(tag, row + last);
      for (int x = 0; x < last; x += hn::MaxLanes(tag)) row_peak = hn::Max(row_peak, hn::LoadU(tag, row + x));
      peak = hn::Max(peak, row_peak);
    }
    return !hn::AllFalse(tag, hn::Max(peak, limit) == peak);
  };
  if (!reached(rect.top, rect.bottom)) return false;
  for (int y = rect.top; y <= rect.bottom; ++y) {
    if (!reached(y, y)) continue;
    for (int x = rect.left; x <= rect.right; ++x) {
      if (patch_pixel(&sensor, x, y) >= job.full_scale && !is_masked(job, constants, x, y)) return true;
    }
  }
  return false;
}

bool any_saturated(const RegionJob& job, const float* constants, const Patch& sensor, Rect rect) {
  if (sensor.bytes == 1) return any_saturated<std::uint8_t>(job, constants, sensor, rect);
  if (sensor.bytes == 2) return any_saturated<std::uint16_t>(job, constants, sensor, rect);
  return any_saturated<float>(job, constants, sensor, rect);
}

template <class Pixel>
bool packed_pass(const FilterPlan& plan, const PackedMaps& maps, const Patch& in, const Target& out) {
  const Pass& pass = plan.passes[0];
  const Rect rect = out.rect;
  const int last = rect.right - rect.left + 1 - kLanes;
  const Lanes gain_step = splat(maps.gain_step);
  const Lanes gain_base = splat(maps.gain_base);
  const Lanes offset_step = splat(maps.offset_step);
  const Lanes offset_base = splat(maps.offset_base);
  const Lanes full_scale = splat(plan.job.full_scale);
  const auto number = [](Bits code) HWY_ATTR { return hn::ConvertTo(kFloats, hn::BitCast(kInts, code)); };
  const std::ptrdiff_t map_pitch = pass.pitch;
  const std::ptrdiff_t from_pitch = in.pitch / static_cast<int>(sizeof(Pixel));
  const std::ptrdiff_t to_pitch = out.pitch;
  const std::uint32_t* words = &maps.words[rect.top * map_pitch + rect.left];
  const auto* from = pixels_at<Pixel>(in, rect.left, rect.top);
  float* to = out.pixels;
  // Rows that hold a masked or a saturated pixel. They wait, so that the loop calls nothing.
  std::array<int, kMaxRoiPx> unusual;  // NOLINT(*-member-init)
  bool saturated = false;
  for (int y = rect.top; y <= rect.bottom;) {
    std::size_t count = 0;
    for (; y <= rect.bottom && count < unusual.size();
         ++y, to += to_pitch, from += from_pitch, words += map_pitch) {
      Bits lowest = splat_bits(1);
      Lanes peak = splat(0.0F);
      const auto convert = [&](int x) HWY_ATTR {
        const Bits word = hn::LoadU(Words(), words + x);
        const Lanes pixels = load_pixels(from + x);
        lowest = hn::Min(lowest, word);
        peak = hn::Max(peak, pixels);
        store_lanes(to + x,
                    mul_add(pixels, mul_add(number(shift_down_16(word)), gain_step, gain_base),
                            mul_add(number(hn::And(word, splat_bits(0xFFFF))), offset_step, offset_base)));
      };
      int x = 0;
      for (; x + 3 * kLanes <= last; x += 4 * kLanes) {
        for (int i = 0; i < 4 * kLanes; i += 16) __builtin_prefetch(words + 2 * map_pitch + x + i);
        __builtin_prefetch(from + 2 * from_pitch + x);
        for (int i = 0; i < 4; ++i) convert(x + i * kLanes);
      }
      for (; x < last + kLanes; x += kLanes) convert(std::min(x, last));
      unusual[count] = y;
      const Mask masked = hn::RebindMask(kFloats, lowest == splat_bits(0));
      count += hn::AllFalse(kFloats, hn::Or(masked, peak >= full_scale)) ? 0 : 1;
    }
    for (const int row : std::span(unusual).first(count)) {
      const Rect line{rect.left, row, rect.right, row};
      fill_masked(pass, plan.constants.data(), in,
                  {out.pixels + (row - rect.top) * to_pitch, to_pitch, line});
      saturated = saturated || any_saturated<Pixel>(plan.job, plan.constants.data(), in, line);
    }
  }
  return saturated;
}

bool packed_pass(const FilterPlan& plan, const PackedMaps& maps, const Patch& in, const Target& out) {
  if (in.bytes == 1) return packed_pass<std::uint8_t>(plan, maps, in, out);
  if (in.bytes == 2) return packed_pass<std::uint16_t>(plan, maps, in, out);
  return packed_pass<float>(plan, maps, in, out);
}

#endif
