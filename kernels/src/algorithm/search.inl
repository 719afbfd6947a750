// Finding z afresh, after a jump or a loss.

// How far above `z` the rings differ from those at `z` by a quarter of their energy.
BL_FN float search_stride(const Team* team, float z) {
  int next = (int)z + 1;
  for (float change = 0.0f; next < team->job.z_intervals; ++next) {
    change += sqrt(team->guides[next].whole.sharp_z);
    if (change > 0.45f) break;
  }
  return (float)next - z;
}

// A start that owes nothing to earlier frames: the z whose rings correlate best with the
// region around `centre`. Its contrast is 0 when none does.
BL_FN Estimate search_z(Team* team, Centre centre) {
  keep_in_region(team, centre.x, centre.y);
  Estimate trial = {centre.x, centre.y, 0.0f, centre.level, 0.0f, 0.0f, 0.0f, 0.0f, centre.noise};
  Estimate best = trial;
  float best_share = 0.0f;
  const float top = (float)team->job.z_intervals;
  for (;;) {
    const Disc disc = disc_at(team, trial.z, true);
    shape_term(team, 0, trial.z, disc.radius_px);
    const Step step = fit_step(team, trial, disc, true);
    const Estimate d = step.change;
    const float stride = search_stride(team, trial.z);
    if (d.contrast > 0.0f) {
      const float covered = 0.6f * fmin(stride, 0.5f / sqrt(disc.sharp_z));
      const float shift = clamped(d.z / d.contrast, -covered, covered);
      const float unreached = squared(d.z - shift * d.contrast) / disc.zz;
      const float rings = disc.energy * squared(d.contrast) + squared(d.z) / disc.zz - unreached;
      const float share = rings / fmax(step.squares - step.gain + rings + unreached, 1e-30f);
      if (share > best_share) {
        best_share = share;
        best = trial;
        best.z = clamped(trial.z + shift, 0.0f, top);
        best.level += d.level;
        best.contrast = d.contrast;
      }
    }
    if (!(trial.z < top)) return best;
    trial.z = fmin(trial.z + stride, top);
  }
}
