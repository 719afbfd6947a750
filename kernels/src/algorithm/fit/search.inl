// Starting afresh, after a jump or a loss.
#if defined(BL_FIT_SEARCH_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_SEARCH_INL
#undef BL_FIT_SEARCH_INL
#else
#define BL_FIT_SEARCH_INL
#endif

#include "algorithm/fit/verdict.inl"

// What these cost, in passes over the region.
#define BL_SURVEY_WORK 0.15f
#define BL_PLANE_WORK 0.02f
// Pixels count as no further from the mean than this many times the region's standard deviation, so that a
// stuck one does not choose the height.
#define BL_MAX_SEARCH_SIGMAS 10.0f

BL_STRUCT(Survey) {
  float mean, variance;
};

BL_RARE_FN Survey survey_region(Team* team) {
  const int last = team->job.roi - 1;
  // Squares about a typical value keep their precision on a high background.
  const float guess = first_lane(team_pixels(team, team->job.roi / 4, team->job.roi / 4));
  Lanes lanes[2] = {splat(0.0f), splat(0.0f)};
  BL_EACH_ROW(y, 0, last) {
    BL_EACH_COLUMN(x, 0, last) {
      const Lanes value =
          keep_if(counted_from((float)x) <= splat((float)last), team_pixels(team, x, y) - splat(guess));
      lanes[0] = lanes[0] + value;
      lanes[1] = mul_add(value, value, lanes[1]);
    }
  }
  float totals[2];
  team_totals(team, lanes, 2, totals);
  team->work += BL_SURVEY_WORK;
  const float pixels = (float)(team->job.roi * team->job.roi);
  const Survey survey = {guess + totals[0] / pixels, totals[1] / pixels - squared(totals[0] / pixels)};
  return survey;
}

// Whether the region is too flat to hold even the faintest rings that would count.
BL_FN bool is_blank(const Team* team, Survey survey) {
  const FitBead* bead = &team->bead.fit;
  if (bead->noise_gain == 0.0f) return false;
  const float contrast =
      BL_FADED_CONTRAST * (bead->level + bead->noise_offset) * light_share(team, survey.mean);
  return survey.variance < bead->min_variance * squared(contrast);
}

// The height whose core correlates best with the pixels around (x, y). The planes are compared as they are
// stored, to the nearest pixel, which is near enough. The estimate's contrast is 0 when none correlates.
BL_RARE_FN Estimate search_z(Team* team, Template own, float x, float y, Survey survey, float noise) {
  const int side = team->job.fit.side;
  const int size = team->job.fit.core_px;
  const int column = floor_int(region_x(team, x) + 0.5f);
  const int row = floor_int(region_y(team, y) + 0.5f);
  const int left = clamp_int(column - size / 2, 0, team->job.roi - size);
  const int top = clamp_int(row - size / 2, 0, team->job.roi - size);
  Estimate best = {x, y, 0.0f, survey.mean, 0.0f, 0.0f, 0.0f, 0.0f, noise, 0.0f};
  const int first_column = side / 2 + left - column;
  const int first_row = side / 2 + top - row;
  if (min_int(first_column, first_row) < 0 || max_int(first_column, first_row) + size > side) return best;

  const Lanes limit = splat(BL_MAX_SEARCH_SIGMAS * sqrt(survey.variance));
  const BL_GLOBAL Guide* guides = (const BL_GLOBAL Guide*)(team->table + own.guides);
  const int planes = own.intervals + 3;
  team->work += BL_PLANE_WORK * (float)planes;
  float best_energy = 0.0f;
  // The products with three planes from the last sweep and with the four of this one, and the pixels' sum.
  float products[8] = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
  BL_NO_UNROLL
  for (int first = 0; first < planes; first += 4) {
    Lanes lanes[5] = {splat(0.0f), splat(0.0f), splat(0.0f), splat(0.0f), splat(0.0f)};
    BL_EACH_ROW(v, 0, size - 1) {
      BL_EACH_COLUMN(u, 0, size - 1) {
        const Lanes pixel = team_pixels(team, left + u, top + v) - splat(survey.mean);
        const Lanes value = keep_if(counted_from((float)u) < splat((float)size),
                                    lanes_max(lanes_min(pixel, limit), splat(0.0f) - limit));
        const BL_GLOBAL short* knots = planes_of(team, own) + (first_row + v) * side + first_column + u;
        BL_UNROLL
        for (int k = 0; k < 4; ++k)
          lanes[k] =
              mul_add(value, load_shorts(knots + min_int(first + k, planes - 1) * side * side), lanes[k]);
        lanes[4] = lanes[4] + value;
      }
    }
    BL_UNROLL
    for (int k = 0; k < 3; ++k) products[k] = products[k + 4];
    team_totals(team, lanes, 5, products + 3);
    const float mean = products[7] / (float)(size * size);
    BL_UNROLL
    for (int k = 0; k < 4; ++k) {
      const int interval = first + k - 3;
      if (interval < 0 || interval >= own.intervals) continue;
      BL_UNROLL
      for (int part = 0; part <= BL_GUIDES_PER_KNOT; ++part) {
        const float t = (float)part / (float)BL_GUIDES_PER_KNOT;
        const BL_GLOBAL Guide* guide = guides + interval * BL_GUIDES_PER_KNOT + part;
        const float product =
            own.unit * value_by_taps(taps_at(t, 0.0f).value, products + k) - mean * guide->knot_sum;
        const float contrast = product / guide->knot_squares;
        if (!(contrast > 0.0f && contrast * product > best_energy)) continue;
        best_energy = contrast * product;
        best.z = ((float)interval + t) / own.knots_per_z;
        best.contrast = contrast;
        best.level = survey.mean + mean - contrast * guide->knot_sum / (float)(size * size);
      }
    }
  }
  return best;
}

#endif
