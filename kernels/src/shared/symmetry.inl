// The centre of radial symmetry: the point that the image's gradients pass closest to.

#define BL_SYMMETRY_PASSES 8

BL_STRUCT(Centre) {
  float x, y;
  float sigma_x, sigma_y;
  float level;     // mean intensity around it
  float strength;  // gradient energy along the radius less that across it, relative to level^2
  float evidence;  // the ratio of those two energies, in standard deviations of what noise would give
  float ratio;
  bool settled;
};

// Noise enters the centre twice: times the rings' gradient, and times itself on the lever arm r.
// The factors allow for how the gradient filter correlates neighbouring pixels; tests hold them to the truth.
BL_FN float symmetry_scatter(SymmetrySums s) {
  const float noise = s.tangential / s.w;
  const float rings = most(s.w2_g2 - 2.0f * noise * s.w2, 0.0f);
  return sqrt(noise * (2.0f * rings + 3.8f * noise * s.w2_r2));
}

// Moves from (x, y) to the centre, until a step is below `tolerance_px` or the error bar.
BL_FN Centre symmetry_centre(Team* team, float x, float y, float tolerance_px) {
  Centre centre = {x, y, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, false};
  const float room = region_middle(team) - 0.5f;
  for (int pass = 0; pass < BL_SYMMETRY_PASSES && !centre.settled; ++pass) {
    keep_in_region(team, centre.x, centre.y);
    // The window must be whole, or noise pulls the centre towards the side with more pixels.
    const float radius = room - most(team->job.slack_px, off_centre_px(team, centre.x, centre.y));
    if (radius < 3.0f) break;
    const SymmetryPass window = {region_x(team, centre.x), region_y(team, centre.y), radius};
    const SymmetrySums s = team_symmetry(team, window);

    const float trace = s.xx + s.yy;
    const float weakest = 0.5f * (trace - sqrt(squared(s.xx - s.yy) + 4.0f * s.xy * s.xy));
    // A blank region or a straight edge has no centre. The test is written so that NaN fails it.
    if (!(weakest > 0.02f * trace)) break;
    // Noise adds to both diagonal terms and would shorten every step, so take it out again.
    const float explained =
        (s.yy * s.x * s.x + 2.0f * s.xy * s.x * s.y + s.xx * s.y * s.y) / (s.xx * s.yy - s.xy * s.xy);
    const float noise = clamped((s.cross - explained) * s.w / s.w_r2, 0.0f, 0.7f * weakest);
    const float xx = s.xx - noise;
    const float yy = s.yy - noise;
    const float inverse = 1.0f / (xx * yy - s.xy * s.xy);
    const float step_x = (yy * s.x + s.xy * s.y) * inverse;
    const float step_y = (xx * s.y + s.xy * s.x) * inverse;
    const float step = sqrt(step_x * step_x + step_y * step_y);
    if (!(step < 4.0f * room)) break;

    const float scale = least(1.0f, 0.6f * room / most(step, 1e-9f));
    const float scatter = symmetry_scatter(s);
    centre.x += scale * step_x;
    centre.y += scale * step_y;
    centre.sigma_x = scatter * yy * inverse;
    centre.sigma_y = scatter * xx * inverse;
    centre.level = s.level / s.w;
    centre.strength = (trace - 2.0f * s.tangential) / (s.w * centre.level * centre.level + 1e-20f);
    centre.ratio = (trace - s.tangential) / most(s.tangential, 1e-6f * trace);
    centre.evidence = log(most(centre.ratio, 1e-6f)) * s.w / (2.5f * sqrt(s.w2));
    centre.settled = step < most(tolerance_px, least(centre.sigma_x, 0.5f));
    // Nothing here points at a centre: spare the remaining passes.
    if (pass >= 2 && centre.evidence < 1.0f) break;
  }
  return centre;
}

// Whether this is a bead, judged with no model of it.
BL_FN bool clearly_symmetric(Centre centre) {
  return centre.settled && centre.ratio > 1.3f && centre.evidence > 6.5f;
}
