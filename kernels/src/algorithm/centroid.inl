// The centre of mass of whatever stands out from the background.
#if defined(BL_CENTROID_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_CENTROID_INL
#undef BL_CENTROID_INL
#else
#define BL_CENTROID_INL
#endif

#include "algorithm/status.inl"

BL_STRUCT(Centroid) {
  float x, y;
  float lever;  // the error of x or y for pixels of unit noise
  float mean;
  float peak;  // the typical height, above the mean, of the pixels that stand out
  float area;  // how many do
};

// 1 inside a window and 0 outside. The edge is a pixel wide, so that sums change smoothly as it moves.
BL_FN Lanes window_weight(Lanes dx, Lanes dy, float radius) {
  const Lanes depth = (splat(radius * radius) - mul_add(dx, dx, dy * dy)) * splat(0.5f / radius);
  return lanes_min(lanes_max(depth, splat(0.0f)), splat(1.0f));
}

// A pixel's mass is its distance from the plane that fits the window, less `threshold` standard deviations.
// `area` is 0 when no pixel has any.
BL_FN Centroid centroid_around(Team* team, float centre_x, float centre_y, float threshold) {
  centre_region(team, centre_x, centre_y);
  const float room = region_middle(team) - fmax(off_centre_px(team, centre_x, centre_y), 0.5f);
  const Window window = window_at(team, centre_x, centre_y, fmax(room + 1.0f, 2.0f));
  const Box box = box_around(team, window, 0);
  // Squares about a typical value keep their precision on a high background.
  const float guess = first_lane(team_pixels(team, team->job.roi / 4, team->job.roi / 4));
  Lanes sums[8];
  float totals[8];
  BL_UNROLL
  for (int i = 0; i < 8; ++i) sums[i] = splat(0.0f);
  BL_EACH_ROW(y, box.top, box.bottom) {
    BL_EACH_COLUMN(x, box.left, box.right) {
      const Lanes dx = counted_from((float)x - window.x);
      const Lanes dy = splat((float)y - window.y);
      const Lanes w = window_weight(dx, dy, window.radius);
      const Lanes value = team_pixels(team, x, y) - splat(guess);
      sums[0] = sums[0] + w;
      sums[1] = mul_add(w, value, sums[1]);
      sums[2] = mul_add(w * value, value, sums[2]);
      sums[3] = mul_add(w * value, dx, sums[3]);
      sums[4] = mul_add(w * value, dy, sums[4]);
      sums[5] = mul_add(w, mul_add(dx, dx, dy * dy), sums[5]);
      sums[6] = mul_add(w, dx, sums[6]);
      sums[7] = mul_add(w, dy, sums[7]);
    }
  }
  team_totals(team, sums, 8, totals);
  const float offset = totals[1] / totals[0];
  const float slope_x = 2.0f * (totals[3] - offset * totals[6]) / totals[5];
  const float slope_y = 2.0f * (totals[4] - offset * totals[7]) / totals[5];
  const float squares = totals[2] - offset * totals[1] - slope_x * totals[3] - slope_y * totals[4];
  const float cut = threshold * sqrt(fmax(squares / totals[0], 0.0f));

  BL_UNROLL
  for (int i = 0; i < 6; ++i) sums[i] = splat(0.0f);
  BL_EACH_ROW(y, box.top, box.bottom) {
    BL_EACH_COLUMN(x, box.left, box.right) {
      const Lanes dx = counted_from((float)x - window.x);
      const Lanes dy = splat((float)y - window.y);
      const Lanes value = team_pixels(team, x, y) -
                          mul_add(dx, splat(slope_x), mul_add(dy, splat(slope_y), splat(guess + offset)));
      const Lanes excess = lanes_abs(value) - splat(cut);
      const Lanes w = keep_if(splat(0.0f) < excess, window_weight(dx, dy, window.radius));
      sums[0] = mul_add(w, excess, sums[0]);
      sums[1] = mul_add(w * excess, dx, sums[1]);
      sums[2] = mul_add(w * excess, dy, sums[2]);
      sums[3] = mul_add(w, mul_add(dx, dx, dy * dy), sums[3]);
      sums[4] = mul_add(w, value, sums[4]);
      sums[5] = sums[5] + w;
    }
  }
  team_totals(team, sums, 6, totals);
  Centroid centroid = {centre_x, centre_y, 0.0f, guess + offset, 0.0f, 0.0f};
  if (!(totals[0] > 0.0f && totals[0] < 1e30f)) return centroid;
  centroid.x += totals[1] / totals[0];
  centroid.y += totals[2] / totals[0];
  centroid.lever = sqrt(0.5f * totals[3]) / totals[0];
  centroid.peak = totals[4] / totals[5];
  centroid.area = totals[5];
  return centroid;
}

// The window follows the estimate, so that the background does not pull it towards the region's centre.
BL_FN Located by_centre_of_mass(Team* team, Located located) {
  Result* result = &located.result;
  for (int pass = 0; pass < team->job.iterations; ++pass) {
    const Centroid centroid = centroid_around(team, result->x, result->y, 1.0f);
    const float step2 = squared(centroid.x - result->x) + squared(centroid.y - result->y);
    result->x = centroid.x;
    result->y = centroid.y;
    result->sigma_x = centroid.lever * sqrt(located.noise);
    result->sigma_y = result->sigma_x;
    if (centroid.area == 0.0f) result->status = BL_LOST;
    if (step2 < 1e-7f) break;
  }
  return located;
}

#endif
