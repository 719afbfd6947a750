// Whether to trust a fit.
#if defined(BL_FIT_VERDICT_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_VERDICT_INL
#undef BL_FIT_VERDICT_INL
#else
#define BL_FIT_VERDICT_INL
#endif

#include "algorithm/fit/weights.inl"
#include "algorithm/status.inl"

// Rings with less of their contrast than this are something else, such as dust.
#define BL_FADED_CONTRAST 0.25f
// Faint rings can be found around almost anything, once its middle is left out.
#define BL_FADED_WEIGHTED_CONTRAST 0.5f
// Noise can pass for rings of a few standard deviations, but not of 12.
#define BL_MIN_RINGS_CHI2 144.0f
// The misfit is taken to scatter by no more than this many of its standard deviations.
#define BL_MISFIT_SIGMAS 5.0f
// A residual may be this many times the noise, and this many times what calibration left beyond the noise.
#define BL_NOISE_MARGIN 1.15f
#define BL_SYSTEMATIC_MARGIN 2.5f
// The share of the rings' energy by which a bead may differ from its calibration. So slight a change cannot
// move the position far. Weights lower the energy that counts, so the share is then larger.
#define BL_TOLERATED_CHANGE 0.03f
#define BL_TOLERATED_WEIGHTED_CHANGE 0.06f
// A rise in misfit of this share of the rings' energy is worth a search for a better fit.
#define BL_SUSPICIOUS_CHANGE 0.01f
// For a bead with an angle, so is this share of the energy that turns. A wrong angle leaves about twice that
// energy.
#define BL_SUSPICIOUS_TURNING_CHANGE 0.25f
// What is left of a neighbour looks like rings, which fill about a sixth of the spatial frequencies. So it
// moves a position as that many times as much noise would. The block weights see to any larger excess.
#define BL_FRINGE_HARM 6.0f
#define BL_MAX_FRINGE_EXCESS 0.6f
// In under this share of the stack's light, the misfit no longer shows a false minimum. Only a position with
// small error bars is then believed.
#define BL_FAILING_LIGHT 0.2f
#define BL_MAX_DARK_SIGMA_PX 0.04f
// A height is vague when the template's slope changes by this share over one error bar. Noise can then make
// several minima.
#define BL_VAGUE_BEND 0.05f

// What a fit left of the pixels. Variances and energies are per pixel, weighted as the fit weighed them.
BL_STRUCT(Evidence) {
  float variance;
  float rings;  // the energy that the model explains
  float dof;
  float left_out;  // the share of the pixels' weight
  float kept;      // the share of what the pixels could tell of z, or of x and y, whichever is less
  bool weighted;
  bool settled;
};

BL_STRUCT(Fit) {
  Estimate estimate;
  Result result;
  float variance;
  float unexplained;    // the variance over the rings' energy. Of two fits of a frame, the lower is better
  float misfit_noise;   // a rise in misfit that noise does not explain
  float misfit_margin;  // one that a slight change of the bead does not explain either
  float reach_px;       // how far from here a bead is surely still this one
  float mismatch;       // as in Traits
  float to_end;         // as in Guide
  float all_round;      // the share of the rings' energy that the weights left out on all sides
  bool vague;           // whether noise may have made several minima near its height
  bool misshapen;       // whether the mismatch is why it is poor
  bool by_rings;        // as in the Team
};

BL_FN Fit lost_fit(Estimate e) {
  const Fit fit = {e,    lost_result(), 0.0f,  0.0f,  0.0f, 0.0f, 0.0f, BL_MIN_TRAIT,
                   0.0f, 0.0f,          false, false, false};
  return fit;
}

BL_FN bool is_lost(Fit fit) {
  return (fit.result.status & BL_LOST) != 0;
}

// Whether the model matches the pixels, if perhaps at a height that is out of range.
BL_FN bool is_match(Fit fit) {
  return (fit.result.status & (BL_LOST | BL_POOR_FIT)) == 0;
}

BL_FN bool fits_better(Fit a, Fit b) {
  if (is_lost(a) || is_lost(b)) return !is_lost(a);
  return is_match(a) == is_match(b) ? a.unexplained < b.unexplained : is_match(a);
}

// A pixel's variance where P is 1.
BL_FN float expected_noise(const Team* team, Estimate e) {
  const FitBead* bead = &team->bead.fit;
  if (bead->noise_gain == 0.0f) return e.noise;
  return bead->noise_gain * fmax(e.level + bead->noise_offset, BL_MIN_P * (bead->level + bead->noise_offset));
}

// The light as a share of the calibration's, up to 1. The camera's black level is unknown, so this errs low.
// A level within a pixel's noise of 0, as a high-pass filter leaves, says nothing of the light.
BL_FN float light_share(const Team* team, float level) {
  const FitBead* bead = &team->bead.fit;
  const bool lit =
      bead->level > 0.0f && squared(bead->level) > bead->noise_gain * (bead->level + bead->noise_offset);
  return fmin(fmin(lit ? level / bead->level : 1.0f, 1.0f),
              (level + bead->noise_offset) / (bead->level + bead->noise_offset));
}

// The light may dim, but the rings then fade with the background and not before it.
BL_FN bool has_faded(const Team* team, Estimate e, float share) {
  const FitBead* bead = &team->bead.fit;
  return bead->noise_gain > 0.0f &&
         !(e.contrast > share * (bead->level + bead->noise_offset) * light_share(team, e.level));
}

// The share by which the slope along z changes over one error bar, for pixels of this variance.
BL_FN float bend_per_error_bar(const Guide* guide, Estimate e, float variance) {
  return guide->bend_z * sqrt(variance / guide->energy) / e.contrast;
}

// Blur can stand in for a height that the template does not have.
BL_FN float z_without_blur(Estimate e, const Guide* guide) {
  if (e.blur == 0.0f) return e.z;
  return e.z -
         e.blur * guide->inverse[BL_PACKED(BL_BLUR, BL_Z)] / guide->inverse[BL_PACKED(BL_BLUR, BL_BLUR)];
}

BL_FN bool is_too_dark(const Team* team, Estimate e, Result result) {
  return light_share(team, e.level) < BL_FAILING_LIGHT &&
         (fmax(result.sigma_x, result.sigma_y) > BL_MAX_DARK_SIGMA_PX ||
          result.sigma_z > team->job.max_sigma_z);
}

BL_FN Fit judge(const Team* team, Estimate e, const Guide* guide, Evidence seen) {
  const float noise = expected_noise(team, e);
  const float systematic = guide->systematic * squared(e.contrast);
  const float expected = noise + systematic;
  const float scatter = BL_MISFIT_SIGMAS * sqrt(2.0f * team->job.grain / seen.dof);
  const float change = seen.weighted ? BL_TOLERATED_WEIGHTED_CHANGE : BL_TOLERATED_CHANGE;
  const float allowed = noise * (BL_NOISE_MARGIN + fmin(scatter, 0.5f)) + BL_SYSTEMATIC_MARGIN * systematic +
                        change * seen.rings;
  const bool present = !has_faded(team, e, seen.weighted ? BL_FADED_WEIGHTED_CONTRAST : BL_FADED_CONTRAST) &&
                       seen.rings * seen.dof > BL_MIN_RINGS_CHI2 * clumping(team) * seen.variance &&
                       seen.rings > seen.variance - allowed;
  // What does not match can always be left out, but what remains must then be much more. Noise alone takes
  // about 5% of the weight.
  const float left_out_variance =
      (seen.left_out - 0.05f) / (1.0f - seen.left_out) * expected / BL_EXCESS_HARM;
  // The weights already hold whatever exceeds the expected variance.
  const float spread =
      sqrt(seen.weighted ? fmin(seen.variance, BL_NOISE_MARGIN * expected) : seen.variance) / e.contrast;
  Result result = {e.x,
                   e.y,
                   e.z,
                   spread * sqrt(guide->inverse[BL_PACKED(BL_X, BL_X)]),
                   spread * sqrt(guide->inverse[BL_PACKED(BL_Y, BL_Y)]),
                   spread * sqrt(guide->inverse[BL_PACKED(BL_Z, BL_Z)]),
                   seen.variance / expected,
                   0,
                   0.0f,
                   0.0f};
  float suspicious = BL_SUSPICIOUS_CHANGE;
  if (has_angle(team)) {
    suspicious = fmin(suspicious, BL_SUSPICIOUS_TURNING_CHANGE * guide->turning_share);
    result.angle = e.angle;
    // A residual with more energy than the part that turns may be that of another angle.
    if (seen.variance - (1.0f + scatter) * BL_NOISE_MARGIN * expected < guide->turning_share * seen.rings)
      result.sigma_angle = spread * sqrt(guide->inverse[BL_PACKED(BL_ANGLE, BL_ANGLE)]);
  }
  // What is left of an intruder pulls the harder, the fewer pixels remain.
  const bool swamped =
      seen.weighted && seen.variance - BL_NOISE_MARGIN * expected > change * seen.kept * seen.rings;
  if (swamped || is_too_dark(team, e, result) ||
      !(seen.settled && seen.variance < allowed && left_out_variance <= change * seen.rings))
    result.status |= BL_POOR_FIT;
  // A bead beyond the template is often fitted just inside it. So a change that would reach to an end may be
  // that of a bead beyond that end.
  const bool maybe_beyond =
      seen.variance < allowed && seen.variance - allowed > (guide->to_end - change) * seen.rings;
  const float margin = team->bead.fit.z_margin;
  if (maybe_beyond || beyond_range(team, e.z, result.sigma_z, margin) ||
      beyond_range(team, z_without_blur(e, guide), result.sigma_z, margin))
    result.status |= BL_OUT_OF_RANGE;
  if (!present) result.status = BL_LOST;
  // The misfit of the pixels that are kept is less steady the more are left out.
  const Fit fit = {e,
                   result,
                   seen.variance,
                   seen.variance / (seen.rings * seen.dof) * guide->energy * squared(e.contrast),
                   scatter + 0.5f * systematic / expected,
                   scatter + suspicious * seen.rings / expected + 0.3f * seen.left_out * result.misfit,
                   team->bead.reach_px,
                   BL_MIN_TRAIT,
                   guide->to_end,
                   0.0f,
                   bend_per_error_bar(guide, e, expected) > BL_VAGUE_BEND,
                   false,
                   team->by_rings};
  return fit;
}

// Widens the error bars for what is left of a neighbour's fringes.
BL_FN Fit beside_neighbour(Fit fit) {
  const float widening =
      sqrt(1.0f + BL_FRINGE_HARM * clamped(fit.result.misfit - 1.0f, 0.0f, BL_MAX_FRINGE_EXCESS));
  fit.result.sigma_x *= widening;
  fit.result.sigma_y *= widening;
  fit.result.sigma_z *= widening;
  fit.result.sigma_angle *= widening;
  return fit;
}

#endif
