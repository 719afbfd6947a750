// One pass over some pixels: the residual, and its sums against the model's slopes. The time goes here.
#if defined(BL_FIT_PASS_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_PASS_INL
#undef BL_FIT_PASS_INL
#else
#define BL_FIT_PASS_INL
#endif

#include "algorithm/fit/view.inl"
#include "algorithm/normal_equations.inl"

// A pass over the core solves for the first unknowns. One over the whole region also watches the residual in
// each block. Those two take their normal matrix from a guide, which holds while all pixels count alike. A
// weighted pass sums the matrix too, and takes about three times as long.
#define BL_CORE_PASS 0
#define BL_WHOLE_PASS 1
#define BL_WEIGHTED_WORK 3.0f
// What turning the template adds to a pass.
#define BL_TURNING_WORK 1.0f

// A pixel whose squared residual is this many times the variance in its block is left out: 5.5 sigma.
#define BL_OUTLIER_CHI2 30.0f
// No pixel counts for more in its block's sum, so that a float still resolves the others.
#define BL_MAX_PIXEL_CHI2 1e5f

// What a template is seen against. Where there is nothing to say, the pitch is 0 and the one row holds ones.
BL_STRUCT(Setting) {
  const BL_GLOBAL float* gains;  // from the region's first pixel
  int gains_pitch;
  int backdrop_pitch;
  bool weighted;  // as in FitHistory
};

BL_STRUCT(FitPass) {
  View view;
  Box box;
  Setting setting;
  Estimate e;
  float unit;      // of the template in P, times its amplitude
  float variance;  // of a pixel where P is 1, as expected
  // The residual that the estimate's own error may explain. A core pass counts none as larger, and the others
  // call no smaller one an outlier.
  float leeway;
};

BL_STRUCT(PassSums) {
  // The normal matrix, if it was summed. Then comes the gradient, as one more row, which ends with chi2.
  float values[BL_PACKED(BL_UNKNOWNS + 1, 0)];
  float weight;  // of all the pixels
  float pixels;
};
#define BL_GRADIENT(unknown) BL_PACKED(BL_UNKNOWNS, unknown)
#define BL_CHI2 BL_PACKED(BL_UNKNOWNS, BL_UNKNOWNS)

BL_STRUCT(Comparison) {
  Lanes pixel;
  Lanes p;
  Lanes light;
  Lanes residual;
};

// What is needed of a pass on the way down a strip, in a form that stays in registers.
BL_STRUCT(Cursor) {
  RegionCursor pixels;
  const BL_SCRATCH float* backdrop;
  const BL_GLOBAL float* gains;
  int backdrop_pitch, gains_pitch;
  Lanes light, tilt_y, offset, unit;
  Lanes gain, next_gain;  // if it reads ahead
};

BL_FN Cursor cursor_at(const Team* team, const FitPass* pass, Strip strip) {
  const float middle = region_middle(team);
  const Estimate* e = &pass->e;
  const Setting* setting = &pass->setting;
  const BL_GLOBAL float* gains = setting->gains + strip.top * setting->gains_pitch + strip.x;
  const Cursor cursor = {region_cursor(team, strip.x, strip.top),
                         backdrop_of(team) + strip.top * setting->backdrop_pitch + strip.x,
                         gains,
                         setting->backdrop_pitch,
                         setting->gains_pitch,
                         mul_add(counted_from((float)strip.x - middle), splat(e->tilt_x),
                                 splat(e->contrast + e->tilt_y * ((float)strip.top - middle))),
                         splat(e->tilt_y),
                         splat(e->level - e->contrast),
                         splat(pass->unit),
                         BL_READS_AHEAD ? load_global(gains) : splat(1.0f),
                         BL_READS_AHEAD ? load_global(gains + setting->gains_pitch) : splat(1.0f)};
  return cursor;
}

BL_FN Lanes take_gain(Cursor* cursor) {
  const BL_GLOBAL float* row = cursor->gains;
  cursor->gains += cursor->gains_pitch;
  if (!BL_READS_AHEAD) return load_global(row);
  const Lanes gain = cursor->gain;
  cursor->gain = cursor->next_gain;
  cursor->next_gain = load_global(row + BL_ROWS_READ_AHEAD * cursor->gains_pitch);
  return gain;
}

// Compares the next row with the template's value there.
BL_FN Comparison compare_next(Cursor* cursor, Lanes value) {
  Comparison seen;
  seen.pixel = next_pixels(&cursor->pixels);
  seen.p = lanes_max(mul_add(value, cursor->unit, load_lanes(cursor->backdrop)), splat(BL_MIN_P));
  seen.light = cursor->light;
  seen.residual = (seen.pixel - cursor->offset) - cursor->light * take_gain(cursor) * seen.p;
  cursor->backdrop += cursor->backdrop_pitch;
  cursor->light = cursor->light + cursor->tilt_y;
  return seen;
}

BL_FN void store_column_of_block(const Team* team, int x, int y, Lanes sum, Lanes peak) {
  const int at = BL_BLOCK_PX * block_index(team->job.fit, 0, y / BL_BLOCK_PX) + x;
  store_lanes(team->scratch + at, sum);
  store_lanes(team->scratch + peaks_at(team->job.fit) + at, peak);
}

// From the units in which a template is drawn to those of the unknowns. A bead that moves right has its
// template read further left.
BL_FN float column_scale(Template image, int unknown) {
  if (unknown == BL_X || unknown == BL_Y) return -image.unit;
  if (unknown == BL_Z) return image.unit * image.knots_per_z * BL_Z_SLOPE_SCALE;
  if (unknown == BL_CONTRAST) return image.unit;
  return unknown == BL_UNKNOWNS - 1 ? image.last_unit : 1.0f;
}

// What a core pass or a whole one keeps on the way down a strip.
BL_STRUCT(Descent) {
  Walker walker;
  Cursor cursor;
  Lanes limit, ceiling;
  Lanes sum, peak;        // of the squared residuals in the present block
  Lanes running, moment;  // the sum of the residuals, and the sum of those sums
  Lanes dy, max_dy2;      // from the bead to the row, and to the edge of its disc
};

// chi2 takes the place after the last unknown. For a bead with an angle, that angle and the number of pixels
// come next.
BL_FN int chi2_lane(bool whole) {
  return whole ? BL_WHOLE_UNKNOWNS : BL_CORE_UNKNOWNS;
}

BL_FN void add_next_row(Lanes* lanes, Descent* d, const View* view, bool whole, bool turning) {
  const Sample sample = next_sample(view, &d->walker, turning ? BL_ANGLE_SLOPE : BL_SLOPES);
  const Comparison seen = compare_next(&d->cursor, sample.value);
  Lanes residual = seen.residual;
  if (turning) {
    const Mask in_disc = d->dy * d->dy < d->max_dy2;
    residual = keep_if(in_disc, residual);
    lanes[chi2_lane(whole) + 2] = lanes[chi2_lane(whole) + 2] + keep_if(in_disc, splat(1.0f));
    d->dy = d->dy + splat(1.0f);
  }
  if (!whole) residual = lanes_max(lanes_min(residual, d->limit), splat(0.0f) - d->limit);
  Lanes weighted = residual * rough_reciprocal(seen.p);
  if (whole) {
    // The test is written so that NaN fails it.
    const Lanes square = lanes_min(weighted * residual, d->ceiling);
    const Mask ordinary = square < d->limit;
    d->sum = d->sum + square;
    d->peak = lanes_max(square, d->peak);
    weighted = keep_if(ordinary, weighted);
    residual = keep_if(ordinary, residual);
    d->running = d->running + residual;
    d->moment = d->moment + d->running;
  }
  lanes[BL_X] = mul_add(weighted, sample.x, lanes[BL_X]);
  lanes[BL_Y] = mul_add(weighted, sample.y, lanes[BL_Y]);
  lanes[BL_Z] = mul_add(weighted, sample.z, lanes[BL_Z]);
  lanes[BL_LEVEL] = lanes[BL_LEVEL] + weighted;
  lanes[BL_CONTRAST] = mul_add(weighted, sample.value, lanes[BL_CONTRAST]);
  lanes[chi2_lane(whole)] = mul_add(weighted, residual, lanes[chi2_lane(whole)]);
  if (turning) lanes[chi2_lane(whole) + 1] = mul_add(weighted, sample.last, lanes[chi2_lane(whole) + 1]);
}

// The gradient and chi2, for a core pass or a whole one.
BL_FN PassSums unweighted_sums(Team* team, const FitPass* pass, Template image, int kind, bool turning) {
  const bool whole = kind == BL_WHOLE_PASS;
  const float middle = region_middle(team);
  const int chi2 = chi2_lane(whole);
  const int detail = turning ? BL_ANGLE_SLOPE : BL_SLOPES;
  Lanes lanes[BL_UNKNOWNS + 2];
  BL_UNROLL
  for (int i = 0; i < BL_UNKNOWNS + 2; ++i) lanes[i] = splat(0.0f);
  team->work += (turning ? 1.0f + BL_TURNING_WORK : 1.0f) * share_of_region(team, pass->box);
  team_blend(team, &pass->view, pass->box, detail);
  BL_EACH_STRIP(strip, pass->box) {
    const Mask inside = columns_in(pass->box, strip);
    Descent d;
    d.cursor = cursor_at(team, pass, strip);
    d.walker = start_walk(team, &pass->view, pass->box, strip, detail);
    d.limit = keep_if(inside,
                      splat(whole ? BL_OUTLIER_CHI2 * pass->variance + squared(pass->leeway) : pass->leeway));
    d.ceiling = keep_if(inside, splat(BL_MAX_PIXEL_CHI2 * pass->variance));
    d.running = d.moment = splat(0.0f);
    const Lanes dx = counted_from((float)strip.x - region_x(team, pass->e.x));
    d.dy = splat((float)strip.top - region_y(team, pass->e.y));
    d.max_dy2 = keep_if(inside, splat(squared(pass->view.radius_px)) - dx * dx);
    BL_NO_UNROLL
    for (int top = strip.top; top <= strip.bottom; top += BL_BLOCK_PX) {
      const int rows = min_int(BL_BLOCK_PX, strip.bottom + 1 - top);
      d.sum = d.peak = splat(0.0f);
      // With no branch between the rows of a block, a GPU works on one while it waits for another.
      if (BL_UNROLLS_ROWS && rows == BL_BLOCK_PX) {
        BL_EACH_BELOW(row, BL_BLOCK_PX) add_next_row(lanes, &d, &pass->view, whole, turning);
      } else {
        // With "unroll 4", this loop gave wrong sums under nvcc 13.0.
        BL_NO_UNROLL
        for (int row = 0; row < rows; ++row) add_next_row(lanes, &d, &pass->view, whole, turning);
      }
      if (whole) store_column_of_block(team, strip.x, top, d.sum, d.peak);
    }
    if (!whole) continue;
    // The sum of the running sums weighs each row by its distance from the bottom.
    lanes[BL_TILT_X] = mul_add(d.running, counted_from((float)strip.x - middle), lanes[BL_TILT_X]);
    lanes[BL_TILT_Y] =
        mul_add(d.running, splat((float)(strip.bottom + 1) - middle), lanes[BL_TILT_Y] - d.moment);
  }
  float totals[BL_UNKNOWNS + 2];
  team_totals(team, lanes, chi2 + (turning ? 3 : 1), totals);
  PassSums sums;
  BL_UNROLL
  for (int i = 0; i < BL_UNKNOWNS; ++i)
    sums.values[BL_GRADIENT(i)] = i < chi2 ? totals[i] * column_scale(image, i) : 0.0f;
  sums.values[BL_CHI2] = totals[chi2];
  if (turning) sums.values[BL_GRADIENT(BL_ANGLE)] = totals[chi2 + 1] * column_scale(image, BL_ANGLE);
  sums.weight = sums.pixels = turning ? totals[chi2 + 2] : pixels_in(pass->box);
  return sums;
}

// The same for the bead itself. Each of the two calls is compiled for its own case.
BL_FN PassSums own_sums(Team* team, const FitPass* pass, int kind) {
  if (has_angle(team)) return unweighted_sums(team, pass, team->bead.fit.own.image, kind, true);
  return unweighted_sums(team, pass, own_image(team).image, kind, false);
}

// 1 for the pixels that the template knows, and 0 for the rest.
BL_FN Lanes known_pixels(const Team* team, const FitPass* pass, Strip strip, int y) {
  const Lanes inside = keep_if(columns_in(pass->box, strip), splat(1.0f));
  if (pass->view.radius_px == 0.0f) return inside;
  const Lanes dx = counted_from((float)strip.x - region_x(team, pass->e.x));
  const float dy = (float)y - region_y(team, pass->e.y);
  return keep_if(dx * dx < splat(squared(pass->view.radius_px) - dy * dy), inside);
}

// The normal equations, with each block's weight, and without saturated pixels.
BL_RARE_FN PassSums weighted_sums(Team* team, const FitPass* pass) {
  const int weight_sum = BL_CHI2 + 1;
  const int pixel_sum = BL_CHI2 + 2;
  const float middle = region_middle(team);
  const Lanes full_scale = splat(team->job.full_scale);
  const Lanes sigma = splat(sqrt(pass->variance));
  const int detail = has_angle(team) ? BL_ANGLE_SLOPE : BL_CURVATURE;
  Lanes lanes[BL_NORMAL_SUMS];
  BL_UNROLL
  for (int i = 0; i <= pixel_sum; ++i) lanes[i] = splat(0.0f);
  team->work += BL_WEIGHTED_WORK * share_of_region(team, pass->box);
  team_blend(team, &pass->view, pass->box, detail);
  BL_EACH_STRIP(strip, pass->box) {
    Walker walker = start_walk(team, &pass->view, pass->box, strip, detail);
    const Lanes u = counted_from((float)strip.x - middle);
    Cursor cursor = cursor_at(team, pass, strip);
    for (int top = strip.top; top <= strip.bottom; top += BL_BLOCK_PX) {
      const BL_GLOBAL float* weights =
          team->memory + weights_at(team->job.fit) + block_index(team->job.fit, 0, top / BL_BLOCK_PX);
      const Lanes block_weight = pass->setting.weighted ? load_by_block(weights, strip.x) : splat(1.0f);
      const Lanes limit = mul_add(splat(BL_OUTLIER_CHI2 * pass->variance), rough_reciprocal(block_weight),
                                  splat(squared(pass->leeway)));
      Lanes sum = splat(0.0f);
      Lanes peak = splat(0.0f);
      BL_NO_UNROLL
      for (int y = top; y <= min_int(top + BL_BLOCK_PX - 1, strip.bottom); ++y) {
        const Sample sample = next_sample(&pass->view, &walker, detail);
        const Comparison seen = compare_next(&cursor, sample.value);
        const Lanes known = known_pixels(team, pass, strip, y);
        // A saturated pixel only says that the light is no less.
        const Lanes residual =
            seen.residual - keep_if(full_scale <= seen.pixel, lanes_min(seen.residual, splat(0.0f)));
        const Lanes inverse_p = rough_reciprocal(seen.p);
        const Lanes square =
            lanes_min(residual * residual * inverse_p, known * splat(BL_MAX_PIXEL_CHI2 * pass->variance));
        sum = sum + square;
        peak = lanes_max(square, peak);
        // Keeping only the pixels that happen to fall short of full scale would darken the brightest ring. So
        // those that the model puts within two standard deviations of it are left out too.
        const Lanes highest = mul_add(sigma, seen.p + splat(1.0f), seen.pixel - seen.residual);
        const Lanes weight = keep_if(lanes_max(seen.pixel, highest) < full_scale,
                                     keep_if(square < limit, known * block_weight));
        lanes[weight_sum] = lanes[weight_sum] + weight;
        lanes[pixel_sum] = lanes[pixel_sum] + known;
        const Lanes columns[BL_MAX_UNKNOWNS + 1] = {sample.x,
                                                    sample.y,
                                                    sample.z,
                                                    splat(1.0f),
                                                    sample.value,
                                                    u * seen.p,
                                                    splat((float)y - middle) * seen.p,
                                                    sample.last,
                                                    keep_if(splat(0.0f) < weight, residual)};
        add_to_normal(lanes, columns, BL_UNKNOWNS, weight * inverse_p);
      }
      store_column_of_block(team, strip.x, top, sum, peak);
    }
  }
  const NormalSums totals = total_sums(team, lanes, pixel_sum + 1);
  const Template image = own_image(team).image;
  PassSums sums;
  BL_UNROLL
  for (int i = 0; i <= BL_UNKNOWNS; ++i) {
    BL_EACH_BELOW(j, i + 1) {
      sums.values[BL_PACKED(i, j)] =
          totals.values[BL_PACKED(i, j)] * column_scale(image, i) * column_scale(image, j);
    }
  }
  sums.weight = totals.values[weight_sum];
  sums.pixels = totals.values[pixel_sum];
  return sums;
}

#endif
