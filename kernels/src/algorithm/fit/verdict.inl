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
// What is left of a neighbour looks like rings, which fill about a sixth of the spatial frequencies. So it
// moves a position as that many times as much noise would. Beyond the noise's margin, the block weights see
// to it.
#define BL_FRINGE_HARM 6.0f
// A block is taken for part of an intruder when its excess is above this, and above this share of the rings'
// mean energy. Three such blocks make a bead crowded.
#define BL_INTRUDER_EXCESS 10.0f
#define BL_INTRUDER_SHARE 0.25f
#define BL_INTRUDER_BLOCKS 3.0f
// Such blocks lie all round a bead when their centroid is within this share of their mean distance from it.
// They are near it when that distance is under this share of the region.
#define BL_ALL_ROUND 0.25f
#define BL_NEAR 0.25f
// Intruders at the sides of a region do not take more of its weight than this.
#define BL_MOSTLY_LEFT_OUT 0.6f

// What a fit left of the pixels. Variances and energies are per pixel, weighted as the fit weighed them.
BL_STRUCT(Evidence) {
  float variance;
  float rings;  // the energy that the model explains
  float dof;
  float left_out;  // the share of the pixels' weight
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
};

BL_FN Fit lost_fit(Estimate e) {
  const Fit fit = {e, lost_result(), 0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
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
BL_FN float light_share(const Team* team, float level) {
  const FitBead* bead = &team->bead.fit;
  return fmin(fmin(bead->level > 0.0f ? level / bead->level : 1.0f, 1.0f),
              (level + bead->noise_offset) / (bead->level + bead->noise_offset));
}

// The light may dim, but the rings then fade with the background and not before it.
BL_FN bool has_faded(const Team* team, Estimate e) {
  const FitBead* bead = &team->bead.fit;
  return bead->noise_gain > 0.0f &&
         !(e.contrast > BL_FADED_CONTRAST * (bead->level + bead->noise_offset) * light_share(team, e.level));
}

BL_FN Fit judge(const Team* team, Estimate e, const Guide* guide, Evidence seen) {
  const float noise = expected_noise(team, e);
  const float systematic = guide->systematic * squared(e.contrast);
  const float expected = noise + systematic;
  const float scatter = BL_MISFIT_SIGMAS * sqrt(2.0f * team->job.grain / seen.dof);
  const float change = seen.weighted ? BL_TOLERATED_WEIGHTED_CHANGE : BL_TOLERATED_CHANGE;
  const float allowed = noise * (BL_NOISE_MARGIN + fmin(scatter, 0.5f)) + BL_SYSTEMATIC_MARGIN * systematic +
                        change * seen.rings;
  const bool present = !has_faded(team, e) &&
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
                   0};
  if (!(seen.settled && seen.variance < allowed && left_out_variance <= change * seen.rings))
    result.status |= BL_POOR_FIT;
  if (beyond_range(team, e.z, result.sigma_z, team->bead.fit.z_margin)) result.status |= BL_OUT_OF_RANGE;
  if (!present) result.status = BL_LOST;
  // The misfit of the pixels that are kept is less steady the more are left out.
  const Fit fit = {
      e,
      result,
      seen.variance,
      seen.variance / (seen.rings * seen.dof) * guide->energy * squared(e.contrast),
      scatter + 0.5f * systematic / expected,
      scatter + BL_SUSPICIOUS_CHANGE * seen.rings / expected + 0.3f * seen.left_out * result.misfit,
      team->bead.reach_px};
  return fit;
}

// Flags a bead whose neighbour was subtracted, and widens its error bars for what that left.
BL_FN Fit beside_neighbour(Fit fit) {
  const float excess = clamped(fit.result.misfit - 1.0f, 0.0f, BL_NOISE_MARGIN - 1.0f);
  const float widening = sqrt(1.0f + BL_FRINGE_HARM * excess);
  fit.result.sigma_x *= widening;
  fit.result.sigma_y *= widening;
  fit.result.sigma_z *= widening;
  fit.result.status |= BL_CROWDED;
  return fit;
}

// Sums over the blocks whose excess is strong. All but the count are weighted by that excess.
BL_STRUCT(Intrusion) {
  float blocks, excess, x, y, distance;
};

BL_FN Intrusion intrusion_around(Team* team, Estimate e, float strong) {
  const FitLayout layout = team->job.fit;
  const float x = region_x(team, e.x) - 0.5f * (float)(BL_BLOCK_PX - 1);
  const float y = region_y(team, e.y) - 0.5f * (float)(BL_BLOCK_PX - 1);
  Intrusion own = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
  const int first = block_index(layout, 0, 0);
  BL_EACH_BY_MEMBER(i, layout.blocks * layout.map_pitch) {
    const BL_SCRATCH float* excess = excesses_of(team) + first + i;
    if (!(*excess > strong)) continue;
    // A block that stands alone has only a few faulty pixels.
    if (fmax(fmax(excess[-1], excess[1]), fmax(excess[-layout.map_pitch], excess[layout.map_pitch])) <=
        strong)
      continue;
    const int row = i / layout.map_pitch;
    const float dx = (float)(BL_BLOCK_PX * (i - row * layout.map_pitch)) - x;
    const float dy = (float)(BL_BLOCK_PX * row) - y;
    own.blocks += 1.0f;
    own.excess += *excess;
    own.x += *excess * dx;
    own.y += *excess * dy;
    own.distance += *excess * sqrt(dx * dx + dy * dy);
  }
  const Lanes lanes[5] = {in_first_lane(own.blocks), in_first_lane(own.excess), in_first_lane(own.x),
                          in_first_lane(own.y), in_first_lane(own.distance)};
  float totals[5];
  team_totals(team, lanes, 5, totals);
  const Intrusion all = {totals[0], totals[1], totals[2], totals[3], totals[4]};
  return all;
}

// Flags something else in the region, and keeps the search away from it. `rings` is their energy over the
// expected variance, and `left_out` is as in Evidence.
BL_RARE_FN Fit with_intrusion(Team* team, Fit fit, float rings, float left_out) {
  const float roi = (float)team->job.roi;
  const Intrusion seen =
      intrusion_around(team, fit.estimate, fmax(BL_INTRUDER_EXCESS, BL_INTRUDER_SHARE * rings / (roi * roi)));
  const float distance = seen.distance / fmax(seen.excess, 1.0f);
  // A mismatch all round the bead is its own, as on the other side of focus, if it is near or nearly
  // everywhere.
  const bool all_round = sqrt(seen.x * seen.x + seen.y * seen.y) < BL_ALL_ROUND * seen.distance;
  const bool own = all_round && (distance < BL_NEAR * roi || left_out > BL_MOSTLY_LEFT_OUT);
  if (own && seen.excess * (float)(BL_BLOCK_PX * BL_BLOCK_PX) > BL_TOLERATED_CHANGE * rings)
    fit.result.status |= BL_POOR_FIT;
  if (own || seen.blocks < BL_INTRUDER_BLOCKS) return fit;
  fit.result.status |= BL_CROWDED;
  // The search stops short of the intruder, but can always cover an ordinary jump.
  fit.reach_px = fmin(fit.reach_px, fmax(0.8f * distance, 0.15f * roi));
  return fit;
}

#endif
