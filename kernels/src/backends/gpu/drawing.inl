// Drawing a template on a GPU. The group blends the planes together, and then each member walks down a
// column, so that it filters each row of knots only once.
#if defined(BL_GPU_DRAWING_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_GPU_DRAWING_INL
#undef BL_GPU_DRAWING_INL
#else
#define BL_GPU_DRAWING_INL
#endif

#include "backends/gpu/team.inl"

BL_STRUCT(Sample) {
  float value, x, y, z, laplacian;
};

// The weights of four coefficients themselves, which on a GPU is quicker than those of their differences.
BL_STRUCT(Weights4) {
  float w0, w1, w2, w3;
};

BL_FN Weights4 weights_of(Taps taps, float own) {
  const Weights4 w = {-taps.a, own + taps.a - taps.b, taps.b - taps.c, taps.c};
  return w;
}

BL_FN float weighed(Weights4 w, float c0, float c1, float c2, float c3) {
  return w.w0 * c0 + w.w1 * c1 + w.w2 * c2 + w.w3 * c3;
}

// A row of knots, filtered across.
BL_STRUCT(Across) {
  float value, slope, z, bend;
};

BL_STRUCT(Walker) {
  const BL_SCRATCH Float2* row;
  int pitch;
  Across first, second, third;
};

// Either half of a word as 1.5 + coefficient / 65536, by its bits alone. A GPU converts integers slowly.
BL_FN float low_coefficient(Bits word) {
  return lanes_of((word << 7 & 0x7FFF80U) ^ 0x3FC00000U);
}

BL_FN float high_coefficient(Bits word) {
  return lanes_of((word >> 9 & 0x7FFF80U) ^ 0x3FC00000U);
}

BL_FN Float4 blended_pair(Weights4 value, Weights4 slope, Bits a, Bits b, Bits c, Bits d) {
  const float low[4] = {low_coefficient(a), low_coefficient(b), low_coefficient(c), low_coefficient(d)};
  const float high[4] = {high_coefficient(a), high_coefficient(b), high_coefficient(c), high_coefficient(d)};
  const float offset = -1.5f * 65536.0f;
  const Float4 pair = {
      offset + value.w0 * low[0] + value.w1 * low[1] + value.w2 * low[2] + value.w3 * low[3],
      weighed(slope, low[0], low[1], low[2], low[3]),
      offset + value.w0 * high[0] + value.w1 * high[1] + value.w2 * high[2] + value.w3 * high[3],
      weighed(slope, high[0], high[1], high[2], high[3])};
  return pair;
}

BL_FN Weights4 times_65536(Weights4 w) {
  const Weights4 scaled = {65536.0f * w.w0, 65536.0f * w.w1, 65536.0f * w.w2, 65536.0f * w.w3};
  return scaled;
}

BL_FN void team_blend(Team* team, const View* view, Box box, int detail) {
  const int side = team->job.fit.side / 4;
  const int plane = 4 * side * side;
  const int pitch = blended_pitch(team->job.roi) / 2;
  const int first = (view->column + box.left) / 4;
  const int across = (view->column + box.right + 3) / 4 - first + 1;
  const int count = across * (box.bottom - box.top + 4);
  const float per_across = rough_reciprocal((float)across);
  const Weights4 value = times_65536(weights_of(view->z.value, 1.0f));
  const Weights4 slope = times_65536(weights_of(view->z.slope, 0.0f));
  const BL_GLOBAL HalfChunk* corner =
      (const BL_GLOBAL HalfChunk*)view->planes + (view->row + box.top) * side + first;
  team_sync(team);
  _Pragma("unroll 2") BL_EACH_ITEM(i, count) {
    const int y = (int)(((float)i + 0.5f) * per_across);
    const int x = i - y * across;
    const BL_GLOBAL HalfChunk* from = corner + y * side + x;
    const HalfChunk a = from[0];
    const HalfChunk b = from[plane];
    const HalfChunk c = from[2 * plane];
    const HalfChunk d = from[3 * plane];
    BL_SCRATCH Float4* to = (BL_SCRATCH Float4*)team->blended + y * pitch + 2 * x;
    to[0] = blended_pair(value, slope, a.x, b.x, c.x, d.x);
    to[1] = blended_pair(value, slope, a.y, b.y, c.y, d.y);
  }
  team_sync(team);
}

BL_FN Across next_across(const View* view, Walker* walker) {
  const Float2 c0 = walker->row[0];
  const Float2 c1 = walker->row[1];
  const Float2 c2 = walker->row[2];
  const Float2 c3 = walker->row[3];
  walker->row += walker->pitch;
  const Weights4 value = weights_of(view->x.value, 1.0f);
  const Across across = {weighed(value, c0.x, c1.x, c2.x, c3.x),
                         weighed(weights_of(view->x.slope, 0.0f), c0.x, c1.x, c2.x, c3.x),
                         weighed(value, c0.y, c1.y, c2.y, c3.y),
                         weighed(weights_of(view->x.bend, 0.0f), c0.x, c1.x, c2.x, c3.x)};
  return across;
}

BL_FN Walker start_walk(Team* team, const View* view, Box box, Strip strip, int detail) {
  Walker walker;
  walker.pitch = blended_pitch(team->job.roi);
  walker.row = team->blended + (strip.top - box.top) * walker.pitch + (view->column + box.left) % 4 +
               strip.x - box.left;
  walker.first = next_across(view, &walker);
  walker.second = next_across(view, &walker);
  walker.third = next_across(view, &walker);
  return walker;
}

// The compiler drops whatever the caller does not use, so `detail` is not needed.
BL_FN Sample next_sample(const View* view, Walker* walker, int detail) {
  const Across a = walker->first;
  const Across b = walker->second;
  const Across c = walker->third;
  const Across d = next_across(view, walker);
  walker->first = b;
  walker->second = c;
  walker->third = d;
  const Weights4 value = weights_of(view->y.value, 1.0f);
  const Sample sample = {weighed(value, a.value, b.value, c.value, d.value),
                         weighed(value, a.slope, b.slope, c.slope, d.slope),
                         weighed(weights_of(view->y.slope, 0.0f), a.value, b.value, c.value, d.value),
                         weighed(value, a.z, b.z, c.z, d.z),
                         weighed(value, a.bend, b.bend, c.bend, d.bend) +
                             weighed(weights_of(view->y.bend, 0.0f), a.value, b.value, c.value, d.value)};
  return sample;
}

#endif
