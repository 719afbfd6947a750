// The centre of radial symmetry: the point that the image's gradients pass closest to.
#if defined(BL_SYMMETRY_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_SYMMETRY_INL
#undef BL_SYMMETRY_INL
#else
#define BL_SYMMETRY_INL
#endif

#include "algorithm/region.inl"

#define BL_SYMMETRY_PASSES 8
// What one costs, in passes of the fit over a square of the window's size.
#define BL_SYMMETRY_WORK 1.8f
// The gradient passes this share of a pixel's variance to each of its components.
#define BL_SCHARR_VARIANCE 0.2305f
// The energy across the radius scatters by up to this share of itself, over the root of the window's area.
#define BL_CHANCE_ASYMMETRY 8.0f
// A warm pixel is perfectly symmetric, but its gradients are spread over 5 pixels. Those of the smallest spot
// that can be placed within a pixel are spread over 9.
#define BL_MIN_SPREAD_PX 7.5f

// Sums over the gradient g at offset d from the trial centre, in a window w.
BL_STRUCT(SymmetryLanes) {
  Lanes xx, xy, yy, x, y, cross, tangential, level, w, w_r2, w2, w2_r2, w2_g2, w2_g4, grain;
};
BL_STRUCT(SymmetrySums) {
  float xx, xy, yy, x, y, cross, tangential, level, w, w_r2, w2, w2_r2, w2_g2, w2_g4, grain;
};
#define BL_SYMMETRY_SUMS 15

// One component of Scharr's gradient, whose direction stays true for fine rings, from three differences.
// A stuck pixel spoils one of them, so each is held near their median.
BL_FN Lanes scharr(Lanes before, Lanes middle, Lanes after, float spike) {
  if (spike > 0.0f) {
    const Lanes median = lanes_max(lanes_min(before, after), lanes_min(lanes_max(before, after), middle));
    const Lanes leeway = lanes_abs(median) + splat(spike);
    before = lanes_min(lanes_max(before, median - leeway), median + leeway);
    middle = lanes_min(lanes_max(middle, median - leeway), median + leeway);
    after = lanes_min(lanes_max(after, median - leeway), median + leeway);
  }
  return mul_add(splat(3.0f / 32), before + after, splat(10.0f / 32) * middle);
}

BL_FN Lanes bend(Lanes before, Lanes middle, Lanes after) {
  return mul_add(middle, splat(-2.0f), before + after);
}

// Rings have gradients along d, so g x d vanishes at their centre. The window favours short lever arms,
// because noise in that product grows with r while the signal does not.
BL_FN void add_symmetry_terms(SymmetryLanes* sums, Lanes pixel, Lanes grain, Lanes gx, Lanes gy, Lanes dx,
                              Lanes dy, Lanes inverse_radius2) {
  const Lanes r2 = mul_add(dx, dx, dy * dy);
  const Lanes q = r2 * inverse_radius2;
  const Lanes taper = lanes_max(splat(1.0f) - q, splat(0.0f));
  const Lanes w = taper * taper * rough_reciprocal(mul_add(splat(6.0f), q, splat(1.0f)));
  const Lanes cross = gx * dy - gy * dx;
  const Lanes wx = w * gx;
  const Lanes wy = w * gy;
  const Lanes w_cross2 = w * cross * cross;
  sums->xx = mul_add(wy, gy, sums->xx);
  sums->xy = mul_add(wx, gy, sums->xy);
  sums->yy = mul_add(wx, gx, sums->yy);
  sums->x = sums->x - wy * cross;
  sums->y = mul_add(wx, cross, sums->y);
  sums->cross = sums->cross + w_cross2;
  sums->tangential = mul_add(w_cross2, rough_reciprocal(r2 + splat(0.01f)), sums->tangential);
  sums->level = mul_add(w, pixel, sums->level);
  sums->grain = mul_add(w * grain, grain, sums->grain);
  sums->w = sums->w + w;
  sums->w_r2 = mul_add(w, r2, sums->w_r2);
  sums->w2 = mul_add(w, w, sums->w2);
  sums->w2_r2 = mul_add(w * w, r2, sums->w2_r2);
  const Lanes w_g2 = mul_add(wx, gx, wy * gy);
  sums->w2_g2 = mul_add(w, w_g2, sums->w2_g2);
  sums->w2_g4 = mul_add(w_g2, w_g2, sums->w2_g4);
}

BL_FN SymmetrySums symmetry_sums(Team* team, Window window) {
  const Box box = box_around(team, window, 1);
  const Lanes inverse_radius2 = splat(1.0f / squared(window.radius));
  const float spike = team->bead.spike;
  const Lanes zero = splat(0.0f);
  SymmetryLanes s = {zero, zero, zero, zero, zero, zero, zero, zero,
                     zero, zero, zero, zero, zero, zero, zero};
  BL_EACH_ROW(y, box.top, box.bottom) {
    BL_EACH_COLUMN(x, box.left, box.right) {
      Lanes at[3][3];
      BL_UNROLL
      for (int i = 0; i < 9; ++i) at[i / 3][i % 3] = team_pixels(team, x - 1 + i % 3, y - 1 + i / 3);
      const Lanes gx = scharr(at[0][2] - at[0][0], at[1][2] - at[1][0], at[2][2] - at[2][0], spike);
      const Lanes gy = scharr(at[2][0] - at[0][0], at[2][1] - at[0][1], at[2][2] - at[0][2], spike);
      // This is blind to everything but the finest grain, and has 36 times a pixel's variance.
      const Lanes grain = bend(bend(at[0][0], at[0][1], at[0][2]), bend(at[1][0], at[1][1], at[1][2]),
                               bend(at[2][0], at[2][1], at[2][2]));
      add_symmetry_terms(&s, at[1][1], grain, gx, gy, counted_from((float)x - window.x),
                         splat((float)y - window.y), inverse_radius2);
    }
  }
  team->work += BL_SYMMETRY_WORK * squared(2.0f * window.radius / (float)team->job.roi);
  const Lanes lanes[BL_SYMMETRY_SUMS] = {s.xx, s.xy,   s.yy, s.x,     s.y,     s.cross, s.tangential, s.level,
                                         s.w,  s.w_r2, s.w2, s.w2_r2, s.w2_g2, s.w2_g4, s.grain};
  float t[BL_SYMMETRY_SUMS];
  team_totals(team, lanes, BL_SYMMETRY_SUMS, t);
  const SymmetrySums sums = {t[0], t[1], t[2],  t[3],  t[4],  t[5],  t[6], t[7],
                             t[8], t[9], t[10], t[11], t[12], t[13], t[14]};
  return sums;
}

BL_STRUCT(Centre) {
  float x, y;
  float sigma_x, sigma_y;
  float level;     // mean intensity around it
  float strength;  // gradient energy along the radius less that across it, relative to level^2
  float evidence;  // the ratio of those two energies, in standard deviations of what noise would give
  float ratio;
  float noise;  // a pixel's variance, from the gradients across the radius
  // The energy across the radius that noise does not explain, over that along it, and what chance may add.
  float asymmetry, chance_asymmetry;
  float white_sigma;  // the error bar that noise alone would give
  float spread;       // over how many pixels the gradients along the radius are spread
  bool settled;
};

BL_FN Centre no_centre(float x, float y) {
  const Centre centre = {x, y, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, false};
  return centre;
}

// Noise enters the centre twice: times the rings' gradient, and times itself on the lever arm r.
// The factors allow for how the gradient filter correlates neighbouring pixels; tests hold them to the truth.
BL_FN float symmetry_scatter(SymmetrySums s) {
  const float noise = s.tangential / s.w;
  const float rings = fmax(s.w2_g2 - 2.0f * noise * s.w2, 0.0f);
  return sqrt(noise * (2.0f * rings + 3.8f * noise * s.w2_r2));
}

// Moves from (x, y) to the centre, until a step is below `tolerance_px` or the error bar. A `lopsided`
// object, such as a bead with a marker, has no true centre. It gets the point that its gradients pass closest
// to.
BL_RARE_FN Centre centre_of_gradients(Team* team, float x, float y, float tolerance_px, bool lopsided) {
  Centre centre = no_centre(x, y);
  const float room = region_middle(team) - 0.5f;
  for (int pass = 0; pass < BL_SYMMETRY_PASSES && !centre.settled; ++pass) {
    keep_in_region(team, centre.x, centre.y);
    // The window must be whole, or noise pulls the centre towards the side with more pixels.
    const float radius =
        fmin(room - fmax(team->job.slack_px, off_centre_px(team, centre.x, centre.y)), team->bead.window_px);
    if (radius < 3.0f) break;
    const SymmetrySums s = symmetry_sums(team, window_at(team, centre.x, centre.y, radius));

    const float trace = s.xx + s.yy;
    const float weakest = 0.5f * (trace - sqrt(squared(s.xx - s.yy) + 4.0f * s.xy * s.xy));
    // A blank region or a straight edge has no centre. The test is written so that NaN fails it.
    if (!(weakest > 0.02f * trace)) break;
    // Noise adds to both diagonal terms and would shorten every step, so take it out again.
    const float explained =
        (s.yy * s.x * s.x + 2.0f * s.xy * s.x * s.y + s.xx * s.y * s.y) / (s.xx * s.yy - s.xy * s.xy);
    const float grain = BL_SCHARR_VARIANCE / 36.0f * s.grain;
    const float noise =
        clamped(lopsided ? grain : (s.cross - explained) * s.w / s.w_r2, 0.0f, 0.7f * weakest);
    const float xx = s.xx - noise;
    const float yy = s.yy - noise;
    const float inverse = 1.0f / (xx * yy - s.xy * s.xy);
    const float step_x = (yy * s.x + s.xy * s.y) * inverse;
    const float step_y = (xx * s.y + s.xy * s.x) * inverse;
    const float step = sqrt(step_x * step_x + step_y * step_y);
    if (!(step < 4.0f * room)) break;

    const float scale = fmin(1.0f, 0.6f * fmin(room, team->bead.window_px) / fmax(step, 1e-9f));
    const float scatter = symmetry_scatter(s);
    centre.x += scale * step_x;
    centre.y += scale * step_y;
    centre.sigma_x = scatter * yy * inverse;
    centre.sigma_y = scatter * xx * inverse;
    centre.level = s.level / s.w;
    centre.strength = (trace - 2.0f * s.tangential) / (s.w * centre.level * centre.level + 1e-20f);
    centre.ratio = (trace - s.tangential) / fmax(s.tangential, 1e-6f * trace);
    centre.evidence =
        log(fmax(centre.ratio, 1e-6f)) * s.w / (2.5f * sqrt(s.w2 * (0.6f + 0.4f * team->job.grain)));
    // Weighting by r^2 keeps a dark centre from deciding it.
    centre.noise = s.cross / (BL_SCHARR_VARIANCE * s.w_r2);
    const float radial = fmax(trace - 2.0f * s.tangential, 1e-6f * trace);
    const float white = fmin(grain, s.tangential);
    centre.asymmetry = fmax((s.tangential - white) / radial, BL_MIN_TRAIT);
    centre.chance_asymmetry =
        BL_CHANCE_ASYMMETRY * sqrt(s.w2) / s.w * sqrt(team->job.grain) * s.tangential / radial;
    centre.white_sigma = fmax(centre.sigma_x, centre.sigma_y) * sqrt(white / fmax(s.tangential, 1e-30f));
    // Gradients that fill the window, as those of noise do, have twice the square of their mean energy.
    centre.spread = squared(radial) / fmax(s.w2_g4 - 2.0f * squared(s.w2_g2) / s.w2, squared(radial) / s.w);
    centre.settled = step < fmax(tolerance_px, fmin(lopsided ? centre.white_sigma : centre.sigma_x, 0.5f));
    // Nothing here points at a centre: spare the remaining passes.
    if (pass >= 2 && centre.evidence < 1.0f && !lopsided) break;
  }
  return centre;
}

BL_FN Centre symmetry_centre(Team* team, float x, float y, float tolerance_px) {
  return centre_of_gradients(team, x, y, tolerance_px, false);
}

// Whether this is a bead, judged with no model of it.
BL_FN bool clearly_symmetric(Centre centre) {
  return centre.settled && centre.ratio > 1.3f && centre.evidence > 6.5f && centre.spread > BL_MIN_SPREAD_PX;
}

#endif
