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
  float value, x, y, z, last;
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
  float value, slope, z, last;
};

BL_STRUCT(Walker) {
  const BL_SCRATCH Float2* row;
  const BL_SCRATCH short* angle_slopes;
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

BL_FN BL_SCRATCH Bits* upright_of(const Team* team) {
  return (BL_SCRATCH Bits*)team->blended + blended_floats(team->job.roi);
}

BL_FN BL_SCRATCH short* angle_slopes_of(const Team* team) {
  return (BL_SCRATCH short*)(upright_of(team) + team->job.fit.side * team->job.fit.side);
}

BL_FN Bits packed(float low, float high) {
  return ((Bits)(int)rint(low) & 0xFFFFU) | (Bits)(int)rint(high) << 16;
}

// Blends the rows of the part that turns which lie within `reach` of the bead. Each word gets a knot's value
// and its slope along z.
BL_FN void blend_upright(Team* team, const View* view, Weights4 value, Weights4 slope, int reach) {
  const int side = team->job.fit.side / 4;
  const int plane = 4 * side * side;
  const int first = (2 * side - reach) * side;
  const BL_GLOBAL HalfChunk* from = (const BL_GLOBAL HalfChunk*)(view->planes + view->turning) + first;
  BL_EACH_ITEM(i, (2 * reach + 1) * side) {
    const HalfChunk a = from[i];
    const HalfChunk b = from[i + plane];
    const HalfChunk c = from[i + 2 * plane];
    const HalfChunk d = from[i + 3 * plane];
    const Float4 left = blended_pair(value, slope, a.x, b.x, c.x, d.x);
    const Float4 right = blended_pair(value, slope, a.y, b.y, c.y, d.y);
    const Chunk words = {packed(left.x, left.y), packed(left.z, left.w), packed(right.x, right.y),
                         packed(right.z, right.w)};
    ((BL_SCRATCH Chunk*)upright_of(team))[first + i] = words;
  }
}

// The upright part at a place that is given from the bead. Its last member is the slope along the angle.
BL_FN Sample upright_at(const Team* team, float dx, float dy) {
  const int side = team->job.fit.side;
  const float column = floor(dx);
  const float row = floor(dy);
  const AxisTaps across = taps_at(dx - column, BL_OMOMS);
  const AxisTaps down = taps_at(dy - row, BL_OMOMS);
  const BL_SCRATCH Bits* from =
      upright_of(team) + (side / 2 - 1 + (int)row) * side + side / 2 - 1 + (int)column;
  const Weights4 value = weights_of(across.value, 1.0f);
  Across rows[4];
  BL_UNROLL
  for (int i = 0; i < 4; ++i) {
    const BL_SCRATCH Bits* words = from + i * side;
    const float c[4] = {low_coefficient(words[0]), low_coefficient(words[1]), low_coefficient(words[2]),
                        low_coefficient(words[3])};
    rows[i].value = weighed(value, c[0], c[1], c[2], c[3]);
    rows[i].slope = weighed(weights_of(across.slope, 0.0f), c[0], c[1], c[2], c[3]);
    rows[i].z = weighed(value, high_coefficient(words[0]), high_coefficient(words[1]),
                        high_coefficient(words[2]), high_coefficient(words[3]));
  }
  const Weights4 w = times_65536(weights_of(down.value, 1.0f));
  const float offset = -1.5f * 65536.0f;
  Sample sample = {offset + weighed(w, rows[0].value, rows[1].value, rows[2].value, rows[3].value),
                   weighed(w, rows[0].slope, rows[1].slope, rows[2].slope, rows[3].slope),
                   weighed(times_65536(weights_of(down.slope, 0.0f)), rows[0].value, rows[1].value,
                           rows[2].value, rows[3].value),
                   offset + weighed(w, rows[0].z, rows[1].z, rows[2].z, rows[3].z), 0.0f};
  sample.last = (dy * sample.x - dx * sample.y) * (2.0f / (float)side);
  return sample;
}

// Adds the part that turns to the blended knots, whose first column is `left`.
BL_FN void add_turning_part(Team* team, const View* view, Box box, int left, int columns, int reach) {
  const int middle = team->job.fit.side / 2;
  const float per_column = rough_reciprocal((float)columns);
  BL_EACH_ITEM(i, columns * (box.bottom - box.top + 4)) {
    const int y = (int)(((float)i + 0.5f) * per_column);
    const int x = i - y * columns;
    const float dx = (float)(left + x - middle);
    const float dy = (float)(view->row + box.top + y - middle);
    const int at = y * blended_pitch(team->job.roi) + x;
    float angle_slope = 0.0f;
    if (dx * dx + dy * dy <= (float)(reach * reach)) {
      const Sample turned =
          upright_at(team, view->cosine * dx + view->sine * dy, view->cosine * dy - view->sine * dx);
      Float2 knot = team->blended[at];
      knot.x += turned.value;
      knot.y += turned.z;
      team->blended[at] = knot;
      angle_slope = turned.last;
    }
    angle_slopes_of(team)[at] = (short)rint(angle_slope);
  }
  team_sync(team);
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
  // The taps reach two knots further.
  const int reach = (int)view->radius_px + BL_TURNING_MARGIN_PX;
  if (view->turning != 0) blend_upright(team, view, value, slope, reach + 2);
  team_sync(team);
  if (view->turning != 0) add_turning_part(team, view, box, 4 * first, 4 * across, reach);
}

BL_FN Across next_across(const View* view, Walker* walker, int detail) {
  const Float2 c0 = walker->row[0];
  const Float2 c1 = walker->row[1];
  const Float2 c2 = walker->row[2];
  const Float2 c3 = walker->row[3];
  walker->row += walker->pitch;
  const Weights4 value = weights_of(view->x.value, 1.0f);
  Across across = {weighed(value, c0.x, c1.x, c2.x, c3.x),
                   weighed(weights_of(view->x.slope, 0.0f), c0.x, c1.x, c2.x, c3.x),
                   weighed(value, c0.y, c1.y, c2.y, c3.y),
                   weighed(weights_of(view->x.bend, 0.0f), c0.x, c1.x, c2.x, c3.x)};
  if (detail == BL_ANGLE_SLOPE) {
    const BL_SCRATCH short* slopes = walker->angle_slopes;
    across.last = weighed(value, (float)slopes[0], (float)slopes[1], (float)slopes[2], (float)slopes[3]);
    walker->angle_slopes += walker->pitch;
  }
  return across;
}

BL_FN Walker start_walk(Team* team, const View* view, Box box, Strip strip, int detail) {
  Walker walker;
  walker.pitch = blended_pitch(team->job.roi);
  const int first = (strip.top - box.top) * walker.pitch + (view->column + box.left) % 4 + strip.x - box.left;
  walker.row = team->blended + first;
  walker.angle_slopes = angle_slopes_of(team) + first;
  walker.first = next_across(view, &walker, detail);
  walker.second = next_across(view, &walker, detail);
  walker.third = next_across(view, &walker, detail);
  return walker;
}

// The compiler drops whatever the caller does not use.
BL_FN Sample next_sample(const View* view, Walker* walker, int detail) {
  const Across a = walker->first;
  const Across b = walker->second;
  const Across c = walker->third;
  const Across d = next_across(view, walker, detail);
  walker->first = b;
  walker->second = c;
  walker->third = d;
  const Weights4 value = weights_of(view->y.value, 1.0f);
  Sample sample = {weighed(value, a.value, b.value, c.value, d.value),
                   weighed(value, a.slope, b.slope, c.slope, d.slope),
                   weighed(weights_of(view->y.slope, 0.0f), a.value, b.value, c.value, d.value),
                   weighed(value, a.z, b.z, c.z, d.z), weighed(value, a.last, b.last, c.last, d.last)};
  if (detail != BL_ANGLE_SLOPE)
    sample.last += weighed(weights_of(view->y.bend, 0.0f), a.value, b.value, c.value, d.value);
  return sample;
}

#endif
