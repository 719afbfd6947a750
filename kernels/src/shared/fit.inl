// The calibration fitted to the pixels by Gauss-Newton. docs/method.md explains the choices.

#define BL_CORE_PASSES 5
#define BL_WHOLE_PASSES 12
// How far z may leave the calibrated range while iterating, in spline intervals.
#define BL_Z_MARGIN 1.0f

// A solution of the normal equations. x, y and z are still multiplied by the contrast.
BL_STRUCT(Step) {
  Estimate change;
  float gain;     // by how much the weighted sum of squares falls
  float squares;  // what it was before
  float pixels;
};

BL_STRUCT(Fit) {
  Estimate estimate;
  Result result;
  float variance;  // of the residual, per pixel
  float doubt;     // a rise in misfit that neither noise nor a slight change of the bead explains
};

BL_FN int z_interval(const Team* team, float z) {
  return (int)clamped(z, 0.0f, (float)team->job.z_intervals - 0.5f);
}

BL_FN Disc disc_at(const Team* team, float z, bool whole) {
  const int i = z_interval(team, z);
  const float t = clamped(z - (float)i, 0.0f, 1.0f);
  const BL_GLOBAL Disc* a = whole ? &team->guides[i].whole : &team->guides[i].core;
  const BL_GLOBAL Disc* b = whole ? &team->guides[i + 1].whole : &team->guides[i + 1].core;
#define BL_MIX(field) between(a->field, b->field, t)
  const Disc disc = {BL_MIX(xx),        BL_MIX(xt),     BL_MIX(tt),         BL_MIX(zz),
                     BL_MIX(zl),        BL_MIX(zc),     BL_MIX(ll),         BL_MIX(lc),
                     BL_MIX(cc),        BL_MIX(energy), BL_MIX(sharp_xy),   BL_MIX(sharp_z),
                     BL_MIX(blur_xy),   BL_MIX(blur_z), BL_MIX(blur_level), BL_MIX(blur_contrast),
                     BL_MIX(radius_px), BL_MIX(pixels), BL_MIX(systematic)};
#undef BL_MIX
  return disc;
}

BL_FN void shape_profile(Team* team, float z, float radius_px) {
  const int i = z_interval(team, z);
  const int first = i * team->job.row_length;
  team_profile(team, team->table + first, z - (float)i, (int)(radius_px * team->job.knots_per_px + 1.6f));
}

// One pass over the disc with the profile last shaped, and the step that it asks for.
BL_FN Step fit_step(Team* team, Estimate e, Disc disc) {
  const float knots = team->job.knots_per_px;
  const float px = 1.0f / knots;
  const float x = region_x(team, e.x);
  const float y = region_y(team, e.y);
  const float u = x - region_middle(team);
  const float v = y - region_middle(team);
  const FitPass pass = {x * knots,
                        y * knots,
                        disc.radius_px * knots,
                        e.level - e.contrast,
                        e.contrast + e.tilt_x * u + e.tilt_y * v,
                        e.tilt_x * px,
                        e.tilt_y * px};
  const FitSums s = team_fit(team, pass);

  const float gx = -s.x * knots;
  const float gy = -s.y * knots;
  const float gu = s.tilt_x * px + u * s.plain;
  const float gv = s.tilt_y * px + v * s.plain;
  const float gl = s.weighted;
  const float gc = s.plain - s.weighted;
  Estimate d = e;
  d.x = disc.xx * gx + disc.xt * gu;
  d.y = disc.xx * gy + disc.xt * gv;
  d.tilt_x = disc.xt * gx + disc.tt * gu;
  d.tilt_y = disc.xt * gy + disc.tt * gv;
  d.z = disc.zz * s.z + disc.zl * gl + disc.zc * gc;
  d.level = disc.zl * s.z + disc.ll * gl + disc.lc * gc;
  d.contrast = disc.zc * s.z + disc.lc * gl + disc.cc * gc;
  const float gain =
      d.x * gx + d.y * gy + d.z * s.z + d.level * gl + d.contrast * gc + d.tilt_x * gu + d.tilt_y * gv;
  const Step step = {d, gain, s.squares, s.pixels};
  return step;
}

// A step in x, y and z, and the fraction of the rings' energy by which it changes the image.
BL_STRUCT(Move) {
  float x, y, z;
  float across, along;
};

// Far from the answer the fitted contrast is too low and the old one too high, by about as much.
BL_FN Move move_of(Estimate e, Step step, Disc disc) {
  const float inverse = 1.0f / (e.contrast + 0.5f * step.change.contrast);
  Move move = {step.change.x * inverse, step.change.y * inverse, step.change.z * inverse, 0.0f, 0.0f};
  move.across = (move.x * move.x + move.y * move.y) * disc.sharp_xy;
  move.along = move.z * move.z * disc.sharp_z;
  return move;
}

// False when the rings have gone, or when a pixel was not a number.
BL_FN bool step_is_sane(Estimate e, Step step) {
  return e.contrast + step.change.contrast > 0.05f * e.contrast && step.gain < 1e37f;
}

// The linear model holds only while a step changes the image by less than the rings themselves.
BL_FN float trusted_share(float image_change) {
  return image_change > 1.0f ? 1.0f / sqrt(image_change) : 1.0f;
}

BL_FN Estimate moved_across(Estimate e, Move move) {
  const float share = trusted_share(move.across);
  e.x += share * move.x;
  e.y += share * move.y;
  return e;
}

// Real rings can stand still and then change fast as z goes by, and plain steps then swing back and forth
// for ever. So each turn of direction halves the longest step that is allowed.
BL_STRUCT(Brake) {
  float last;
  float longest;
};

BL_FN Brake released_brake() {
  const Brake brake = {0.0f, 1e9f};
  return brake;
}

BL_FN float braked(Brake* brake, float step) {
  if (step * brake->last < 0.0f) brake->longest = 0.5f * fabs(brake->last);
  brake->last = clamped(step, -brake->longest, brake->longest);
  return brake->last;
}

BL_FN Estimate moved(const Team* team, Estimate e, Step step, Move move, Disc disc, Brake* brake) {
  e = moved_across(e, move);
  const float wanted = e.z + move.z;
  const float z = e.z + braked(brake, trusted_share(2.0f * move.along) * move.z);
  e.z = clamped(z, -BL_Z_MARGIN, (float)team->job.z_intervals + BL_Z_MARGIN);
  // Level and contrast were solved for together with the whole step in z.
  const float untaken = (wanted - e.z) * (e.contrast + 0.5f * step.change.contrast) / disc.zz;
  e.level += step.change.level - untaken * disc.zl;
  e.contrast = most(e.contrast + step.change.contrast - untaken * disc.zc, 0.05f * e.contrast);
  e.tilt_x += step.change.tilt_x;
  e.tilt_y += step.change.tilt_y;
  return e;
}

// The step with that blur taken out, as move_of() wants it.
BL_FN Step unblurred(Estimate e, Step step, Disc disc) {
  const float found = e.contrast + step.change.contrast;
  const float apparent2 = (squared(step.change.x) + squared(step.change.y)) / squared(found);
  float shift2 = apparent2;
  float shrink = 1.0f;
  for (int round = 0; round < 3; ++round) {
    shrink = most(1.0f + shift2 * disc.blur_contrast, 0.5f) / most(1.0f + shift2 * disc.blur_xy, 0.5f);
    shift2 = apparent2 * shrink * shrink;
  }
  const float contrast = found / most(1.0f + shift2 * disc.blur_contrast, 0.5f);
  const float scale = 0.5f * (e.contrast + contrast);
  step.change.x *= shrink * scale / found;
  step.change.y *= shrink * scale / found;
  step.change.z = (step.change.z / contrast - shift2 * disc.blur_z) * scale;
  step.change.level -= contrast * shift2 * disc.blur_level;
  step.change.contrast = contrast - e.contrast;
  return step;
}

// Brings the estimate close, on the few pixels near the centre. False when there is no bead to close in on.
BL_FN bool approach(Team* team, Estimate* e) {
  Brake brake = released_brake();
  bool stale = true;
  for (int pass = 0; pass < BL_CORE_PASSES; ++pass) {
    keep_in_region(team, e->x, e->y);
    const Disc disc = disc_at(team, e->z, false);
    // A disc that the image edge cuts does not match its normal matrix; the whole region copes better.
    if (off_centre_px(team, e->x, e->y) + disc.radius_px > region_middle(team) + 1.5f) return true;
    if (stale) shape_profile(team, e->z, disc.radius_px);
    Step step = fit_step(team, *e, disc);
    if (!step_is_sane(*e, step)) return false;
    // Further off than this the blur cannot be taken out, so only x and y move.
    stale = move_of(*e, step, disc).across < 0.1f;
    if (stale) step = unblurred(*e, step, disc);
    const Move move = move_of(*e, step, disc);
    *e = stale ? moved(team, *e, step, move, disc, &brake) : moved_across(*e, move);
    if (stale && move.along < 0.01f) break;
  }
  return true;
}

// A bead right at an end of the range must not flicker in and out of it with the noise.
BL_FN bool beyond_range(const Team* team, float z, float sigma_z) {
  return most(-z, z - (float)team->job.z_intervals) > least(0.25f + 3.0f * sigma_z, 0.9f * BL_Z_MARGIN);
}

BL_FN float expected_noise(const Team* team, Estimate e) {
  const Bead bead = team->bead;
  if (bead.noise_gain == 0.0f) return e.noise;
  return bead.noise_gain * most(e.level + bead.noise_offset, 0.01f * (bead.level + bead.noise_offset));
}

// The status and the error bars of an estimate whose last step was `step`.
BL_FN Fit judge(const Team* team, Estimate e, Step step, Disc disc, bool settled) {
  const Bead bead = team->bead;
  const float freedom = most(step.pixels - 7.0f, 1.0f);
  const float variance = most(step.squares - step.gain, 1e-3f * step.squares) / freedom;
  const float full_contrast = bead.level + bead.noise_offset;
  const float noise = expected_noise(team, e);
  const float systematic = disc.systematic * e.contrast * e.contrast;
  const float rings = disc.energy * e.contrast * e.contrast / freedom;
  const float chance = 5.0f * sqrt(2.0f / freedom);

  // The precomputed matrix counts rings that the image edge cuts off.
  const float overhang = most(overhang_px(team, e.x, e.y), 0.0f) / (float)team->job.roi;
  const float spread = sqrt(variance) / e.contrast * (1.0f + overhang);
  const float sigma_xy = spread * sqrt(disc.xx);
  const float sigma_z = spread * sqrt(disc.zz);

  // The light may dim, but the rings then fade with the background and not before it.
  const float dimmed =
      least(bead.level > 0.0f ? e.level / bead.level : 1.0f, (e.level + bead.noise_offset) / full_contrast);
  const float allowed = noise * (1.15f + chance) + 2.5f * systematic + 0.03f * rings;
  const bool faded = bead.noise_gain > 0.0f && !(e.contrast > 0.25f * full_contrast * least(dimmed, 1.0f));
  const bool present = !faded && rings * freedom > 144.0f * variance && rings > variance - allowed;

  int status = 0;
  if (!(settled && variance < allowed)) status |= BL_POOR_FIT;
  if (beyond_range(team, e.z, sigma_z)) status |= BL_OUT_OF_RANGE;
  if (!present) status = BL_LOST;
  const float expected = noise + systematic;
  const Fit fit = {e,
                   {e.x, e.y, e.z, sigma_xy, sigma_xy, sigma_z, variance / expected, status},
                   variance,
                   chance + 0.01f * rings / expected};
  return fit;
}

BL_FN Fit lost_fit(Estimate e) {
  const Fit fit = {e, lost_result(), 0.0f, 0.0f};
  return fit;
}

// A step leaves an error of a hundredth or two of its length, so one of several error bars can be the last.
// It leaves more when the bead is off centre or the region small, since the matrix is then a poorer match.
BL_FN float tolerated_error_bars(const Team* team, Estimate e) {
  const float roi = (float)team->job.roi;
  return clamped(least(0.3f, roi / 160.0f) * roi / (off_centre_px(team, e.x, e.y) + 0.5f), 1.0f, 12.0f);
}

// The nearest minimum to `e`. Its status holds the faults found; whether it is valid is decided later.
BL_FN Fit refine(Team* team, Estimate e) {
  if (!approach(team, &e)) return lost_fit(e);
  Brake brake = released_brake();
  for (int pass = 1;; ++pass) {
    keep_in_region(team, e.x, e.y);
    const Disc disc = disc_at(team, e.z, true);
    shape_profile(team, e.z, disc.radius_px);
    const Step step = fit_step(team, e, disc);
    if (!step_is_sane(e, step)) return lost_fit(e);
    const Move move = move_of(e, step, disc);
    const float tolerated = tolerated_error_bars(team, e);
    const float z_before = e.z;
    e = moved(team, e, step, move, disc, &brake);

    const float error_bars2 = step.gain * step.pixels / most(step.squares, 1e-30f);
    const float change = move.across + move.along;
    const bool stuck_at_end = e.z == z_before && move.across < 1e-3f;
    const bool settled = (error_bars2 < squared(tolerated) && change < 0.01f) || change < 1e-9f;
    const float left = step.squares - step.gain;
    const float noise = step.pixels * expected_noise(team, e);
    const float explainable = (disc.energy + 2.0f * disc.systematic * step.pixels) * squared(e.contrast);
    // A fit that is still this far from the pixels is in the wrong place.
    const bool hopeless = pass >= 3 && left > 2.0f * explainable + 4.0f * noise;
    if (settled || stuck_at_end || hopeless || pass == BL_WHOLE_PASSES) {
      return judge(team, e, step, disc, settled || stuck_at_end || change < 1e-5f);
    }
  }
}

// How far above `z` the rings differ from those at `z` by a quarter of their energy.
BL_FN float search_stride(const Team* team, float z) {
  int next = (int)z + 1;
  for (float change = 0.0f; next < team->job.z_intervals; ++next) {
    change += sqrt(team->guides[next].whole.sharp_z);
    if (change > 0.45f) break;
  }
  return (float)next - z;
}

// A start for refine() that owes nothing to earlier frames: the z whose rings correlate best with the
// region around `centre`. Its contrast is 0 when none does.
BL_FN Estimate search_z(Team* team, Centre centre) {
  keep_in_region(team, centre.x, centre.y);
  Estimate trial = {centre.x, centre.y, 0.0f, centre.level, 0.0f, 0.0f, 0.0f, centre.noise};
  Estimate best = trial;
  float best_share = 0.0f;
  const float top = (float)team->job.z_intervals;
  for (;;) {
    const Disc disc = disc_at(team, trial.z, true);
    shape_profile(team, trial.z, disc.radius_px);
    const Step step = fit_step(team, trial, disc);
    const Estimate d = step.change;
    const float stride = search_stride(team, trial.z);
    if (d.contrast > 0.0f) {
      const float covered = 0.6f * least(stride, 0.5f / sqrt(disc.sharp_z));
      const float shift = clamped(d.z / d.contrast, -covered, covered);
      const float unreached = squared(d.z - shift * d.contrast) / disc.zz;
      const float rings = disc.energy * squared(d.contrast) + squared(d.z) / disc.zz - unreached;
      const float share = rings / most(step.squares - step.gain + rings + unreached, 1e-30f);
      if (share > best_share) {
        best_share = share;
        best = trial;
        best.z = clamped(trial.z + shift, 0.0f, top);
        best.level += d.level;
        best.contrast = d.contrast;
      }
    }
    if (!(trial.z < top)) return best;
    trial.z = least(trial.z + stride, top);
  }
}
