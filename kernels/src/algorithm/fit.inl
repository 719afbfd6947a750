// Gauss-Newton steps of the calibration against the pixels. docs/method.md explains the choices.

#define BL_CORE_PASSES 5
// How far z may leave the calibrated range while iterating, in spline intervals.
#define BL_Z_MARGIN 1.0f

// A solution of the normal equations. x, y and z are still multiplied by the contrast.
BL_STRUCT(Step) {
  Estimate change;
  float gain;     // by how much the weighted sum of squares falls
  float squares;  // what it was before
  float pixels;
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

BL_FN void shape_term(Team* team, int term, float z, float radius_px) {
  const int i = z_interval(team, z);
  const int row = i + (term == 0 ? 0 : (term - 1) * (team->job.z_intervals + 3));
  const int first = row * team->job.row_length + (term == 0 ? 0 : team->bead.angular);
  team_profile(team, term, team->table + first, z - (float)i,
               (int)(radius_px * team->job.knots_per_px + 1.6f));
}

// One pass over the disc with the radial term as last shaped, and the step that it asks for.
BL_FN Step fit_step(Team* team, Estimate e, Disc disc, bool whole) {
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
                        e.tilt_y * px,
                        whole ? 1 : 0};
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
  e.contrast = fmax(e.contrast + step.change.contrast - untaken * disc.zc, 0.05f * e.contrast);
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
    shrink = fmax(1.0f + shift2 * disc.blur_contrast, 0.5f) / fmax(1.0f + shift2 * disc.blur_xy, 0.5f);
    shift2 = apparent2 * shrink * shrink;
  }
  const float contrast = found / fmax(1.0f + shift2 * disc.blur_contrast, 0.5f);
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
    if (stale) shape_term(team, 0, e->z, disc.radius_px);
    Step step = fit_step(team, *e, disc, false);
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

// `z_is_stuck` is for a z that pushes against the end of the table.
BL_FN bool has_settled(Move move, float error_bars2, float tolerated_error_bars, bool z_is_stuck) {
  const float change = move.across + move.along;
  return (error_bars2 < squared(tolerated_error_bars) && change < 0.01f) || change < 1e-9f ||
         (z_is_stuck && move.across < 1e-3f);
}
