// Whether to trust a fit.

// What a fit left of the pixels. Variances and energies are per pixel, weighted as the fit weighed them.
BL_STRUCT(Evidence) {
  float variance;
  float rings;  // the energy that the model explains
  float dof;    // how many pixels' worth that is
  float sigma_x, sigma_y, sigma_z;
  bool settled;
};

BL_STRUCT(Fit) {
  Estimate estimate;
  Result result;
  float variance;
  float strain;    // which of two fits of a frame is better: the lower one
  float chance;    // a rise in misfit that noise does not explain
  float doubt;     // one that a slight change of the bead does not explain either
  float reach_px;  // how far from here a bead is surely still this one
  bool careful;
  bool disturbed;  // whether the region holds more than the plain fit allows for
};

BL_FN Fit lost_fit(Estimate e) {
  const Fit fit = {e, lost_result(), 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, false, false};
  return fit;
}

BL_FN bool is_lost(Fit fit) {
  return (fit.result.status & BL_LOST) != 0;
}

// Whether the model matches the pixels, if perhaps at a height that is out of range.
BL_FN bool is_match(Fit fit) {
  return (fit.result.status & (BL_LOST | BL_POOR_FIT)) == 0;
}

// A bead right at an end of the range must not flicker in and out of it with the noise.
BL_FN bool beyond_range(const Team* team, float z, float sigma_z) {
  return fmax(team->bead.z_low - z, z - team->bead.z_high) > fmin(0.25f + 3.0f * sigma_z, 0.9f * BL_Z_MARGIN);
}

BL_FN float expected_noise(const Team* team, Estimate e) {
  const Bead bead = team->bead;
  if (bead.noise_gain == 0.0f) return e.noise;
  return bead.noise_gain * fmax(e.level + bead.noise_offset, 0.01f * (bead.level + bead.noise_offset));
}

// The light may dim, but the rings then fade with the background and not before it.
BL_FN bool has_faded(const Team* team, Estimate e) {
  const Bead bead = team->bead;
  const float full_contrast = bead.level + bead.noise_offset;
  const float dimmed =
      fmin(bead.level > 0.0f ? e.level / bead.level : 1.0f, (e.level + bead.noise_offset) / full_contrast);
  return bead.noise_gain > 0.0f && !(e.contrast > 0.25f * full_contrast * fmin(dimmed, 1.0f));
}

// `change` is the share of the rings' energy by which the bead may differ from its calibration.
BL_FN Fit judge(const Team* team, Estimate e, Disc disc, Evidence seen, float change) {
  const float noise = expected_noise(team, e);
  const float systematic = disc.systematic * e.contrast * e.contrast;
  const float chance = 5.0f * sqrt(2.0f * team->job.grain / seen.dof);
  const float allowed = noise * (1.15f + fmin(chance, 0.5f)) + 2.5f * systematic + change * seen.rings;
  const bool present = !has_faded(team, e) &&
                       seen.rings * seen.dof > 144.0f * clumping(team) * seen.variance &&
                       seen.rings > seen.variance - allowed;

  int status = 0;
  if (!(seen.settled && seen.variance < allowed)) status |= BL_POOR_FIT;
  if (beyond_range(team, e.z, seen.sigma_z)) status |= BL_OUT_OF_RANGE;
  if (!present) status = BL_LOST;
  const float expected = noise + systematic;
  const Fit fit = {
      e,
      {e.x, e.y, e.z, seen.sigma_x, seen.sigma_y, seen.sigma_z, seen.variance / expected, status},
      seen.variance,
      seen.variance / (seen.rings * seen.dof) * disc.energy * squared(e.contrast),
      chance + 0.5f * systematic / expected,
      chance + 0.01f * seen.rings / expected,
      team->bead.reach_px,
      false,
      false};
  return fit;
}
