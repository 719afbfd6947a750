// The fit of a round bead that has its region to itself. Its normal matrices are precomputed.

#define BL_WHOLE_PASSES 12

// A step leaves an error of a hundredth or two of its length, so one of several error bars can be the last.
// It leaves more when the bead is off centre or the region small, since the matrix is then a poorer match.
BL_FN float tolerated_error_bars(const Team* team, Estimate e) {
  const float roi = (float)team->job.roi;
  return clamped(fmin(0.3f, roi / 160.0f) * roi / (off_centre_px(team, e.x, e.y) + 0.5f), 1.0f, 12.0f);
}

BL_FN Evidence plain_evidence(Estimate e, Step step, Disc disc, bool settled) {
  const float dof = fmax(step.pixels - 7.0f, 1.0f);
  const float variance = fmax(step.squares - step.gain, 1e-3f * step.squares) / dof;
  const float spread = sqrt(variance) / e.contrast;
  const float sigma_xy = spread * sqrt(disc.xx);
  const Evidence seen = {
      variance, disc.energy * squared(e.contrast) / dof, dof, sigma_xy, sigma_xy, spread * sqrt(disc.zz),
      settled};
  return seen;
}

// The nearest minimum to `e`. Its status holds the faults found; whether it is valid is decided later.
BL_FN Fit fit_plainly(Team* team, Estimate e) {
  Brake brake = released_brake();
  for (int pass = 1;; ++pass) {
    keep_in_region(team, e.x, e.y);
    const Disc disc = disc_at(team, e.z, true);
    shape_term(team, 0, e.z, disc.radius_px);
    const Step step = fit_step(team, e, disc, true);
    if (!step_is_sane(e, step)) return lost_fit(e);
    const Move move = move_of(e, step, disc);
    const float tolerated = tolerated_error_bars(team, e);
    const float z_before = e.z;
    e = moved(team, e, step, move, disc, &brake);

    const float error_bars2 = step.gain * step.pixels / fmax(step.squares, 1e-30f);
    const bool settled = has_settled(move, error_bars2, tolerated, e.z == z_before);
    const float left = step.squares - step.gain;
    const float noise = step.pixels * expected_noise(team, e);
    const float explainable = (disc.energy + 2.0f * disc.systematic * step.pixels) * squared(e.contrast);
    // A fit that is still this far from the pixels is in the wrong place.
    const bool hopeless = pass >= 3 && left > 2.0f * explainable + 4.0f * noise;
    if (settled || hopeless || pass == BL_WHOLE_PASSES) {
      const bool near_enough = settled || move.across + move.along < 1e-5f;
      return judge(team, e, disc, plain_evidence(e, step, disc, near_enough), 0.03f);
    }
  }
}
