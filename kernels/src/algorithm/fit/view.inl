// Placing a template in the region, and drawing it.
#if defined(BL_FIT_VIEW_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_VIEW_INL
#undef BL_FIT_VIEW_INL
#else
#define BL_FIT_VIEW_INL
#endif

#include "algorithm/region.inl"

BL_STRUCT(Knot) {
  int index;
  float t;  // how far beyond it; outside 0 to 1 only beyond the ends of the range
};

BL_FN Knot knot_below(float position, int intervals) {
  const int index = (int)clamped(position, 0.0f, (float)intervals - 0.5f);
  const Knot knot = {index, position - (float)index};
  return knot;
}

BL_FN bool has_angle(const Team* team) {
  return team->may_turn && team->bead.fit.turning != 0;
}

// The image that the bead is being fitted by.
BL_FN OwnImage own_image(const Team* team) {
  if (team->by_rings) return team->bead.fit.round;
  return team->bead.fit.own;
}

BL_FN const BL_GLOBAL short* planes_of(const Team* team, Template image) {
  return (const BL_GLOBAL short*)(team->table + image.planes);
}

BL_FN View view_of(const Team* team, Template image, float x, float y, float z, float blur) {
  const int side = team->job.fit.side;
  const float across = (float)(side >> 1) - region_x(team, x);
  const float down = (float)(side >> 1) - region_y(team, y);
  const int column = floor_int(across);
  const int row = floor_int(down);
  const Knot knot = knot_below(z * image.knots_per_z, image.intervals);
  View view = {planes_of(team, image) + knot.index * side * side,
               column - 1,
               row - 1,
               taps_at(across - (float)column, BL_OMOMS + blur),
               taps_at(down - (float)row, BL_OMOMS + blur),
               taps_at(knot.t, 0.0f),
               0.0f,
               0,
               1.0f,
               0.0f};
  const Taps slope = {view.z.slope.a / BL_Z_SLOPE_SCALE, view.z.slope.b / BL_Z_SLOPE_SCALE,
                      view.z.slope.c / BL_Z_SLOPE_SCALE};
  view.z.slope = slope;
  return view;
}

// The bead as an estimate has it.
BL_FN View own_view(const Team* team, Estimate e) {
  const OwnImage own = own_image(team);
  View view = view_of(team, own.image, e.x, e.y, e.z, e.blur);
  view.radius_px = own.radius_px;
  // Only over whole rings does the part that is not round add up to nothing.
  if (team->by_rings)
    view.radius_px = fmin(own.radius_px, 0.5f * (float)team->job.roi - off_centre_px(team, e.x, e.y));
  if (has_angle(team)) {
    view.turning = 2 * (team->bead.fit.turning - own.image.planes);
    view.cosine = cos(e.angle);
    view.sine = sin(e.angle);
  }
  return view;
}

BL_FN RoundOffset round_offset_at(const Team* team, float z) {
  const Template image = team->bead.fit.round.image;
  const Knot knot = knot_below(z * image.knots_per_z, image.intervals);
  const BL_GLOBAL RoundOffset* below =
      (const BL_GLOBAL RoundOffset*)(team->table + team->bead.fit.round_offsets) + knot.index;
  const RoundOffset offset = {
      between(below[0].x, below[1].x, knot.t), between(below[0].y, below[1].y, knot.t),
      between(below[0].z, below[1].z, knot.t), between(below[0].sigma, below[1].sigma, knot.t)};
  return offset;
}

BL_FN float value_by_taps(Taps taps, const float* c) {
  return c[1] + taps.a * (c[1] - c[0]) + taps.b * (c[2] - c[1]) + taps.c * (c[3] - c[2]);
}

// The pixels of the region that need no other knots than these.
BL_FN Box covered_box(const Team* team, Box knots, const View* view) {
  const int last = team->job.roi - 1;
  const Box box = {max_int(knots.left - view->column, 0), max_int(knots.top - view->row, 0),
                   min_int(knots.right - 3 - view->column, last),
                   min_int(knots.bottom - 3 - view->row, last)};
  return box;
}

// The core's pixels around a bead. They may lie outside the region.
BL_FN Box core_box(const Team* team, float x, float y) {
  const int size = has_angle(team) ? 2 * (int)team->bead.fit.core_radius_px : team->job.fit.core_px;
  const int left = floor_int(region_x(team, x)) + 1 - size / 2;
  const int top = floor_int(region_y(team, y)) + 1 - size / 2;
  const Box box = {left, top, left + size - 1, top + size - 1};
  return box;
}

BL_FN bool is_inside_region(const Team* team, Box box) {
  return min_int(box.left, box.top) >= 0 && max_int(box.right, box.bottom) < team->job.roi;
}

BL_FN float pixels_in(Box box) {
  return (float)(max_int(box.right - box.left + 1, 0) * max_int(box.bottom - box.top + 1, 0));
}

BL_FN float share_of_region(const Team* team, Box box) {
  return pixels_in(box) / (float)(team->job.roi * team->job.roi);
}

BL_FN Mask columns_in(Box box, Strip strip) {
  return counted_from((float)strip.x) <= splat((float)box.right);
}

// The guide for a height, from an array of them.
BL_FN Guide guide_at(const Team* team, Template image, int guides, float z) {
  const Knot knot =
      knot_below(z * image.knots_per_z * (float)BL_GUIDES_PER_KNOT, image.intervals * BL_GUIDES_PER_KNOT);
  const float t = clamped(knot.t, 0.0f, 1.0f);
  const BL_GLOBAL Guide* below = (const BL_GLOBAL Guide*)(team->table + guides) + knot.index;
  const BL_GLOBAL Guide* above = below + 1;
  Guide guide;
  BL_UNROLL
  for (int i = 0; i < BL_PACKED(BL_UNKNOWNS, 0); ++i)
    guide.inverse[i] = between(below->inverse[i], above->inverse[i], t);
  BL_UNROLL
  for (int i = 0; i < BL_CORE_UNKNOWNS; ++i)
    guide.off_centre[i] = between(below->off_centre[i], above->off_centre[i], t);
  guide.energy = between(below->energy, above->energy, t);
  guide.sharp_xy = between(below->sharp_xy, above->sharp_xy, t);
  guide.sharp_z = between(below->sharp_z, above->sharp_z, t);
  guide.sharp_angle = between(below->sharp_angle, above->sharp_angle, t);
  guide.turning_share = between(below->turning_share, above->turning_share, t);
  guide.peak = between(below->peak, above->peak, t);
  guide.systematic = between(below->systematic, above->systematic, t);
  guide.to_end = squared(between(sqrt(below->to_end), sqrt(above->to_end), t));
  guide.bend_z = between(below->bend_z, above->bend_z, t);
  guide.knot_sum = guide.knot_squares = 0.0f;
  return guide;
}

// Turns two unknowns that are the parts of one vector, from `first` on, in a packed matrix.
BL_FN void turn_unknowns(float* matrix, int first, float c, float s) {
  BL_UNROLL
  for (int i = 0; i < BL_UNKNOWNS; ++i) {
    if (i == first || i == first + 1) continue;
    const float x = matrix[BL_EITHER(i, first)];
    const float y = matrix[BL_EITHER(i, first + 1)];
    matrix[BL_EITHER(i, first)] = c * x - s * y;
    matrix[BL_EITHER(i, first + 1)] = s * x + c * y;
  }
  const float xx = matrix[BL_PACKED(first, first)];
  const float xy = matrix[BL_PACKED(first + 1, first)];
  const float yy = matrix[BL_PACKED(first + 1, first + 1)];
  matrix[BL_PACKED(first, first)] = c * c * xx - 2.0f * c * s * xy + s * s * yy;
  matrix[BL_PACKED(first + 1, first)] = c * s * (xx - yy) + (c * c - s * s) * xy;
  matrix[BL_PACKED(first + 1, first + 1)] = s * s * xx + 2.0f * c * s * xy + c * c * yy;
}

// The guide for the bead's core, or for all of it. A bead with an angle is fitted on a disc, so its guide
// turns with it.
BL_FN Guide own_guide(const Team* team, const View* view, float z, bool whole) {
  const OwnImage own = own_image(team);
  Guide guide = guide_at(team, own.image, whole ? own.whole_guides : own.image.guides, z);
  if (has_angle(team)) {
    turn_unknowns(guide.inverse, BL_X, view->cosine, view->sine);
    turn_unknowns(guide.inverse, BL_TILT_X, view->cosine, view->sine);
  }
  return guide;
}

// The backdrop is the rest of P: 1, plus the other beads. With none of those, it has just one row.
BL_FN BL_SCRATCH float* backdrop_of(const Team* team) {
  return team->scratch + backdrop_at(team->job.fit);
}

BL_FN void clear_backdrop(Team* team, int rows) {
  team_sync(team);
  BL_EACH_ITEM(i, rows * team->job.fit.pitch) store_lanes(backdrop_of(team) + i, splat(1.0f));
}

// What drawing a template costs, as a share of a pass over the same pixels.
#define BL_DRAWING_WORK 0.4f

BL_FN void add_to_backdrop(Team* team, Template image, View view, float amplitude) {
  const Box box = covered_box(team, image.support, &view);
  if (pixels_in(box) == 0.0f) return;
  team->work += BL_DRAWING_WORK * share_of_region(team, box);
  team_blend(team, &view, box, BL_VALUE);
  BL_EACH_STRIP(strip, box) {
    Walker walker = start_walk(team, &view, box, strip, BL_VALUE);
    const Lanes scale = keep_if(columns_in(box, strip), splat(amplitude * image.unit));
    for (int row = strip.top; row <= strip.bottom; ++row) {
      BL_SCRATCH float* to = backdrop_of(team) + row * team->job.fit.pitch + strip.x;
      store_lanes(to, mul_add(scale, next_sample(&view, &walker, BL_VALUE).value, load_lanes(to)));
    }
  }
}

#endif
