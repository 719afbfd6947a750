// Whether the rings are those of the calibration. The other side of focus can differ from a height in the
// range by no more than dust or a neighbour does. But its difference is the same in every direction from the
// bead.
#if defined(BL_FIT_RINGS_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_RINGS_INL
#undef BL_FIT_RINGS_INL
#else
#define BL_FIT_RINGS_INL
#endif

#include "algorithm/fit/verdict.inl"

// The residual is sampled at so many radii, and at so many angles in each quadrant. The radii lie between
// these shares of the region: a speck can cover the centre on all sides, and the bead may be off centre.
#define BL_RING_RADII 24
#define BL_RING_ANGLES 5
#define BL_FIRST_RING 0.08f
#define BL_LAST_RING 0.43f
// A residual that exceeds the rings themselves by so many standard deviations is an intruder's.
#define BL_INTRUDER_SIGMAS 4.0f
// Noise seldom leaves all quadrants with more than this share of its variance in common.
#define BL_CHANCE_ROUND_SHARE 0.06f
// So few samples leave up to this share of what is not round in the mean of a ring.
#define BL_ROUND_SHARE_OF_SHAPE 0.03f
// What the samples cost, in passes over a region of one pixel.
#define BL_RINGS_WORK 12000.0f

// A spline's value, from the first of the knots that it needs.
BL_FN float spline_at(const BL_GLOBAL short* knots, int side, Taps across, Taps down, Taps along) {
  float rows[4];
  BL_UNROLL
  for (int row = 0; row < 4; ++row) {
    float columns[4];
    BL_UNROLL
    for (int column = 0; column < 4; ++column) {
      float planes[4];
      BL_UNROLL
      for (int plane = 0; plane < 4; ++plane)
        planes[plane] = (float)knots[(plane * side + row) * side + column];
      columns[column] = value_by_taps(along, planes);
    }
    rows[row] = value_by_taps(across, columns);
  }
  return value_by_taps(down, rows);
}

// The part that turns, at a place that is given from the bead. Its spline would give a coefficient, so the
// taps smooth twice as much as usual, which is near enough for a test.
BL_FN float turning_part_at(const Team* team, const View* view, float dx, float dy) {
  const int side = team->job.fit.side;
  const float x = (float)(side >> 1) + view->cosine * dx + view->sine * dy;
  const float y = (float)(side >> 1) - view->sine * dx + view->cosine * dy;
  const float bend = 2.0f * BL_OMOMS + 1.0f / 6;
  return spline_at(view->planes + view->turning + ((int)y - 1) * side + (int)x - 1, side,
                   taps_at(x - (float)(int)x, bend).value, taps_at(y - (float)(int)y, bend).value,
                   view->z.value);
}

// The residual that a template of the bead leaves at one pixel, weighted as in a pass. It is 0 where the
// pixel or the model is unknown.
BL_FN float residual_at(const Team* team, Template image, const View* view, Estimate e, Setting setting,
                        int x, int y) {
  const Box box = covered_box(team, image.support, view);
  if (x < box.left || x > box.right || y < box.top || y > box.bottom) return 0.0f;
  const int side = team->job.fit.side;
  float value = spline_at(view->planes + (view->row + y) * side + view->column + x, side, view->x.value,
                          view->y.value, view->z.value);
  if (has_angle(team))
    value += turning_part_at(team, view, (float)x - region_x(team, e.x), (float)y - region_y(team, e.y));
  const float middle = region_middle(team);
  const float p = fmax(image.unit * value + backdrop_of(team)[y * setting.backdrop_pitch + x], BL_MIN_P);
  const float light = e.contrast + e.tilt_x * ((float)x - middle) + e.tilt_y * ((float)y - middle);
  const float pixel = first_lane(team_pixels(team, x, y));
  const float residual =
      pixel - (e.level - e.contrast) - light * setting.gains[y * setting.gains_pitch + x] * p;
  if (!(pixel < team->job.full_scale)) return 0.0f;
  return team->by_rings ? residual : residual / sqrt(p);
}

BL_FN float ring_radius_px(const Team* team, int ring) {
  const float last = (float)team->job.roi * BL_LAST_RING;
  return between((float)team->job.roi * BL_FIRST_RING,
                 has_angle(team) ? fmin(last, team->bead.fit.own.radius_px) : last,
                 (float)ring / (float)(BL_RING_RADII - 1));
}

// The same at one of the samples around the bead.
BL_FN float sampled_residual(const Team* team, Template image, const View* view, Estimate e, Setting setting,
                             int ring, int sample) {
  const float r = ring_radius_px(team, ring);
  const float angle = BL_QUARTER_TURN * ((float)sample + 0.5f) / (float)BL_RING_ANGLES;
  return residual_at(team, image, view, e, setting, floor_int(region_x(team, e.x) + r * cos(angle) + 0.5f),
                     floor_int(region_y(team, e.y) + r * sin(angle) + 0.5f));
}

// The energy for each pixel that the residual has in all quadrants alike. It is the least that any two of
// them share, so noise and intruders add nothing. Residuals beyond `limit` are left out. A round image leaves
// each quadrant a part of the bead, so there it is the energy of their mean. The region and the backdrop must
// be as the fit left them.
BL_RARE_FN float round_residual(Team* team, Estimate e, Setting setting, float limit) {
  const View view = own_view(team, e);
  team->work += BL_RINGS_WORK / (float)(team->job.roi * team->job.roi);
  team_sync(team);
  BL_EACH_BY_MEMBER(i, 4 * BL_RING_RADII) {
    float sum = 0.0f;
    BL_NO_UNROLL
    for (int k = 0; k < BL_RING_ANGLES; ++k) {
      const float residual = sampled_residual(team, own_image(team).image, &view, e, setting, i >> 2,
                                              (i & 3) * BL_RING_ANGLES + k);
      if (fabs(residual) < limit) sum += residual;
    }
    team->scratch[i] = sum / (float)BL_RING_ANGLES;
  }
  team_sync(team);
  float products[6] = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
  float radii = 0.0f;
  float of_mean = 0.0f;
  BL_NO_UNROLL
  for (int ring = 0; ring < BL_RING_RADII; ++ring) {
    const float r = ring_radius_px(team, ring);
    const BL_SCRATCH float* means = team->scratch + 4 * ring;
    radii += r;
    of_mean += r * squared(0.25f * (means[0] + means[1] + means[2] + means[3]));
    BL_UNROLL
    for (int a = 1; a < 4; ++a) {
      BL_EACH_BELOW(b, a) products[BL_PACKED(a - 1, b)] += r * means[a] * means[b];
    }
  }
  team_sync(team);
  float least = products[0];
  BL_UNROLL
  for (int i = 1; i < 6; ++i) least = fmin(least, products[i]);
  return (team->by_rings ? of_mean : least) / radii;
}

// As in Traits, less what noise and the calibration's own errors explain. `variance` is the residual's.
BL_FN float mismatch_of(Team* team, const FitHistory* history, Estimate e, float variance) {
  const OwnImage own = own_image(team);
  const Guide guide = guide_at(team, own.image, own.whole_guides, e.z);
  const float contrast2 = squared(e.contrast);
  const float rings = guide.energy * contrast2 / (float)(team->job.roi * team->job.roi);
  const float noise = expected_noise(team, e);
  const float chance = BL_CHANCE_ROUND_SHARE * clumping(team) * fmin(noise, variance);
  const float systematic = guide.systematic * contrast2;
  const float explained =
      team->by_rings ? 2.0f * chance + BL_ROUND_SHARE_OF_SHAPE * systematic : chance + systematic;
  const float limit = team->by_rings ? 2.0f * guide.peak * e.contrast : 0.0f;
  const float seen = round_residual(team, e, setting_among_neighbours(team, history),
                                    limit + sqrt(rings + squared(BL_INTRUDER_SIGMAS) * noise));
  return fmax((seen - explained) / rings, BL_MIN_TRAIT);
}

#endif
