// From the sums of a pass to the next estimate, by Gauss-Newton steps.
#if defined(BL_FIT_SOLVER_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_SOLVER_INL
#undef BL_FIT_SOLVER_INL
#else
#define BL_FIT_SOLVER_INL
#endif

#include "algorithm/fit/pass.inl"

// The blur that the taps can express, in px^2. It is negative when the stack was the more blurred.
#define BL_MIN_BLUR (-0.12f)
#define BL_MAX_BLUR 0.45f
// A step that leaves less of the contrast than this has found no rings.
#define BL_MIN_CONTRAST_SHARE 0.05f
// Beyond this, a sum has met a pixel that is not a number.
#define BL_HUGE 1e37f

// A solution of the normal equations. x, y, z and the last unknown are still multiplied by the contrast.
BL_STRUCT(Step) {
  float change[BL_UNKNOWNS];
  float chi2_fall;
  float chi2;  // after it
};

BL_FN Step solve(const Guide* guide, const PassSums* sums, int count) {
  Step step;
  BL_UNROLL
  for (int i = count; i < BL_UNKNOWNS; ++i) step.change[i] = 0.0f;
  step.chi2_fall = solve_normal_equations(guide->inverse, sums->values + BL_GRADIENT(0), count, step.change);
  // Rounding must not take it to 0.
  step.chi2 = fmax(sums->values[BL_CHI2] - step.chi2_fall, 1e-3f * sums->values[BL_CHI2]);
  return step;
}

// For a pass that took its matrix from a guide. That has zeros for the unknowns which it leaves out.
BL_FN Step solve_own(const Team* team, const Guide* guide, const PassSums* sums, int count) {
  if (has_angle(team)) return solve(guide, sums, BL_UNKNOWNS);
  return solve(guide, sums, count);
}

// Makes one unknown change by just so much, and the others by what then fits best.
BL_FN void hold(Step* step, const Guide* guide, int unknown, float change, int count) {
  const float force = (step->change[unknown] - change) / guide->inverse[BL_PACKED(unknown, unknown)];
  const float loss = force * (step->change[unknown] - change);
  step->chi2_fall -= loss;
  step->chi2 += loss;
  BL_EACH_BELOW(i, count) step->change[i] -= force * guide->inverse[BL_EITHER(i, unknown)];
}

// Puts the inverse of a weighted pass's own normal matrix in the guide. False if it has none.
BL_FN bool take_normal_matrix(Guide* guide, const PassSums* sums) {
  BL_UNROLL
  for (int i = 0; i < BL_PACKED(BL_UNKNOWNS, 0); ++i) guide->inverse[i] = sums->values[i];
  // Where the image does not change with z, this gives a huge error bar in place of no solution.
  guide->inverse[BL_PACKED(BL_Z, BL_Z)] += 1e-12f * sums->values[BL_PACKED(BL_LEVEL, BL_LEVEL)];
  return invert_normal_matrix(guide->inverse, BL_UNKNOWNS);
}

// Blur looks much like a change of z, so fitting it costs precision. It stays 0 unless it lowers chi2 by more
// than `gate`, and then comes in gradually, so that z does not jump. Sets the estimate's blur, and returns
// that fall of chi2 over the gate.
BL_FN float gate_blur(Step* step, Guide* guide, Estimate* e, float gate) {
  const float variance = guide->inverse[BL_PACKED(BL_BLUR, BL_BLUR)];
  const float present = e->blur * e->contrast;
  const float wanted = present + step->change[BL_BLUR];
  const float evidence = wanted * wanted / (variance * gate);
  const float admitted = 1.0f - 1.0f / fmax(evidence, 1.0f);
  e->blur = admitted > 0.0f ? clamped(admitted * wanted / e->contrast, BL_MIN_BLUR, BL_MAX_BLUR) : 0.0f;
  hold(step, guide, BL_BLUR, e->blur * e->contrast - present, BL_UNKNOWNS);
  BL_EACH_BELOW(i, BL_BLUR) {
    const float share = (1.0f - admitted) * guide->inverse[BL_PACKED(BL_BLUR, i)] / variance;
    BL_EACH_BELOW(j, i + 1) guide->inverse[BL_PACKED(i, j)] -= share * guide->inverse[BL_PACKED(BL_BLUR, j)];
  }
  return evidence;
}

// False when the rings have gone, or when a pixel was not a number.
BL_FN bool step_is_sane(Estimate e, const Step* step) {
  return e.contrast + step->change[BL_CONTRAST] > BL_MIN_CONTRAST_SHARE * e.contrast &&
         step->chi2_fall < BL_HUGE;
}

// A faint lump changes the image little, but no more in proportion to the angle than a large one does.
#define BL_MAX_ANGLE_STEP 0.5f

// A step in x, y, z and the angle, and the fraction of the rings' energy by which it changes the image.
BL_STRUCT(Move) {
  float x, y, z, angle;
  float across, along;
};

BL_FN Move move_of(const Team* team, const Step* step, const Guide* guide, float contrast) {
  const float inverse = 1.0f / contrast;
  Move move = {step->change[BL_X] * inverse,
               step->change[BL_Y] * inverse,
               step->change[BL_Z] * inverse,
               0.0f,
               0.0f,
               0.0f};
  move.across = (move.x * move.x + move.y * move.y) * guide->sharp_xy;
  move.along = move.z * move.z * guide->sharp_z;
  if (has_angle(team)) {
    move.angle = clamped(step->change[BL_ANGLE] * inverse, -BL_MAX_ANGLE_STEP, BL_MAX_ANGLE_STEP);
    move.across += move.angle * move.angle * guide->sharp_angle;
  }
  return move;
}

// Far from the answer the fitted contrast is too low and the old one too high, by about as much.
BL_FN float contrast_during(Estimate e, const Step* step) {
  return e.contrast + 0.5f * step->change[BL_CONTRAST];
}

// Takes out of a step the blur that comes of the template being off centre, which would cost another pass.
BL_FN void allow_for_being_off_centre(Step* step, const Guide* guide, Move move, float contrast) {
  const float amount = contrast * (move.x * move.x + move.y * move.y);
  BL_UNROLL
  for (int i = 0; i < BL_CORE_UNKNOWNS; ++i) step->change[i] -= amount * guide->off_centre[i];
}

// The linear model holds only while a step changes the image by less than the rings themselves.
BL_FN float trusted_share(float image_change) {
  return image_change > 1.0f ? 1.0f / sqrt(image_change) : 1.0f;
}

BL_FN Estimate moved_across(Estimate e, Move move) {
  const float share = trusted_share(move.across);
  e.x += share * move.x;
  e.y += share * move.y;
  e.angle += share * move.angle;
  return e;
}

// Real rings can stand still and then change fast as z goes by, and plain steps then swing back and forth
// for ever. So each turn of direction halves the longest step that is allowed, and it grows again by this
// factor while the direction holds.
#define BL_BRAKE_RELEASE 1.5f
// In intervals: more than any table has.
#define BL_LONGEST_STEP 1e6f

BL_STRUCT(Brake) {
  float last;
  float longest;
};

BL_FN Brake released_brake() {
  const Brake brake = {0.0f, BL_LONGEST_STEP};
  return brake;
}

BL_FN float braked(Brake* brake, float step) {
  brake->longest = step * brake->last < 0.0f ? 0.5f * fabs(brake->last) : BL_BRAKE_RELEASE * brake->longest;
  brake->last = clamped(step, -brake->longest, brake->longest);
  return brake->last;
}

BL_FN float within_table(const Team* team, float z) {
  return clamped(z, -team->bead.fit.z_margin, (float)team->job.z_intervals + team->bead.fit.z_margin);
}

// Takes a step, with z held to what can be trusted. `step` is left as it was taken.
BL_FN Estimate moved(const Team* team, Estimate e, Step* step, Move move, const Guide* guide, Brake* brake) {
  const float z = within_table(team, e.z + braked(brake, trusted_share(2.0f * move.along) * move.z));
  const float contrast = contrast_during(e, step);
  hold(step, guide, BL_Z, (z - e.z) * contrast, BL_UNKNOWNS);
  e = moved_across(e, move_of(team, step, guide, contrast));
  e.z = z;
  e.level += step->change[BL_LEVEL];
  e.contrast = fmax(e.contrast + step->change[BL_CONTRAST], BL_MIN_CONTRAST_SHARE * e.contrast);
  e.tilt_x += step->change[BL_TILT_X];
  e.tilt_y += step->change[BL_TILT_Y];
  return e;
}

// Whether z lies against an end of the table.
BL_FN bool is_at_end_of_table(const Team* team, float z) {
  return z <= -team->bead.fit.z_margin || z >= (float)team->job.z_intervals + team->bead.fit.z_margin;
}

#endif
