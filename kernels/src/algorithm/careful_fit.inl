// The fit of a bead that is lopsided, shares its region, or is seen through a faulty sensor. Blocks of pixels
// count for less the worse the model matches them. docs/method.md explains the choices.

#define BL_CAREFUL_PASSES 12

BL_FN void trust_all_blocks(Team* team) {
  team_sync(team);
  const int length = team->job.map_length;
  BL_EACH_ITEM(i, length) store_lanes(block_weights(team) + i, splat(1.0f));
  BL_EACH_ITEM(i, length) store_lanes(block_excesses(team) + i, splat(0.0f));
  team_sync(team);
}

BL_FN Lanes smoothed_row(const BL_LOCAL float* middle) {
  return mul_add(splat(3.0f), load_lanes(middle), load_lanes(middle - 1) + load_lanes(middle + 1));
}

// Turns the excesses into weights. Returns whether those differ from the old ones by more than noise
// explains.
BL_FN bool reweigh_blocks(Team* team) {
  const int blocks = team->job.blocks;
  const int pitch = blocks + 1;
  const Lanes chance = splat(1.0f / (float)team->job.block_px);
  Lanes change = splat(0.0f);
  BL_EACH_ITEM(i, blocks * pitch - 1) {
    const int index = block_index(team, 0, 0) + i;
    const BL_LOCAL float* middle = block_excesses(team) + index;
    const Lanes excess =
        splat(1.0f / 25) * mul_add(splat(3.0f), smoothed_row(middle),
                                   smoothed_row(middle - pitch) + smoothed_row(middle + pitch));
    const Lanes weight =
        splat(1.0f) / mul_add(splat(BL_EXCESS_HARM), lanes_max(excess - chance, splat(0.0f)), splat(1.0f));
    const Lanes difference = keep_if(counted_from((float)i) < splat((float)(blocks * pitch - 1)),
                                     weight - load_lanes(block_weights(team) + index));
    change = mul_add(difference, difference, change);
    store_lanes(block_weights(team) + index, weight);
  }
  team_sync(team);
  float total_change = 0.0f;
  team_totals(team, &change, 1, &total_change);
  return total_change > 1.0f + 0.004f * (float)(blocks * blocks);
}

// Sums over the blocks whose excess is strong. All but the count are weighted by that excess.
#define BL_INTRUSION_SUMS(each) each(count) each(excess) each(x) each(y) each(distance)
// clang-format off
BL_STRUCT(IntrusionLanes) { BL_INTRUSION_SUMS(BL_LANES_FIELD) };
BL_STRUCT(Intrusion) { BL_INTRUSION_SUMS(BL_FLOAT_FIELD) };
// clang-format on
#define BL_ONE_LANE_FIELD(name) lanes.name = keep_if(lane_numbers() < splat(1.0f), splat(sums.name));

BL_FN Intrusion intrusion_around(Team* team, Estimate e, float strong) {
  const float size = (float)team->job.block_px;
  const float x = region_x(team, e.x) - 0.5f * (size - 1.0f);
  const float y = region_y(team, e.y) - 0.5f * (size - 1.0f);
  Intrusion sums = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
  BL_EACH_BLOCK(column, row, team->job.blocks) {
    const BL_LOCAL float* excess = block_excesses(team) + block_index(team, column, row);
    const int pitch = team->job.blocks + 1;
    // A block that stands alone has only a few faulty pixels.
    if (!(fmin(*excess, fmax(fmax(excess[-1], excess[1]), fmax(excess[-pitch], excess[pitch]))) > strong))
      continue;
    const float dx = size * (float)column - x;
    const float dy = size * (float)row - y;
    sums.count += 1.0f;
    sums.excess += *excess;
    sums.x += *excess * dx;
    sums.y += *excess * dy;
    sums.distance += *excess * sqrt(dx * dx + dy * dy);
  }
  IntrusionLanes lanes;
  BL_INTRUSION_SUMS(BL_ONE_LANE_FIELD)
  BL_TOTAL_FIELDS(BL_INTRUSION_SUMS)
  return sums;
}

// Flags something else in the region, and keeps the search away from it. `rings` is their energy over the
// expected variance.
BL_FN Fit with_intrusion(Team* team, Fit fit, float rings) {
  const float roi = (float)team->job.roi;
  const Intrusion seen = intrusion_around(team, fit.estimate, fmax(10.0f, 0.25f * rings / (roi * roi)));
  const float distance = seen.distance / fmax(seen.excess, 1.0f);
  // A mismatch that is centred on the bead is the bead's own, as when it is on the other side of focus.
  const bool own = distance < 0.25f * roi && sqrt(seen.x * seen.x + seen.y * seen.y) < 0.25f * seen.distance;
  if (own && seen.excess * squared((float)team->job.block_px) > 0.03f * rings)
    fit.result.status |= BL_POOR_FIT;
  if (own || seen.count < 3.0f) return fit;
  fit.result.status |= BL_CROWDED;
  fit.reach_px = fmin(fit.reach_px, fmax(0.8f * distance, 0.15f * roi));
  return fit;
}

BL_FN Step step_of(Estimate e, ModelStep solution, ModelSums sums) {
  const float* d = solution.change.values;
  const Step step = {{d[0], d[1], d[2], d[3], d[4], d[5], d[6], d[7], e.noise},
                     solution.gain < 0.0f ? 1e38f : solution.gain,
                     sums.values[BL_PACKED(BL_CAREFUL_UNKNOWNS, BL_CAREFUL_UNKNOWNS)],
                     sums.values[BL_SUM_OF_WEIGHTS]};
  return step;
}

// The rings count by their slopes, since a flat core or a blank corner would match at any height.
BL_FN Evidence careful_evidence(Estimate e, Disc disc, float expected, ModelStep solution, ModelSums sums) {
  const Step step = step_of(e, solution, sums);
  const float dof = fmax(step.pixels * (1.0f - 7.0f / sums.values[BL_SUM_OF_PIXELS]), 1e-6f);
  const float variance = fmax(step.squares - step.gain, 1e-3f * step.squares) / dof;
  const float slopes = 0.5f * (sums.values[BL_PACKED(0, 0)] + sums.values[BL_PACKED(1, 1)]);
  // The weights already hold whatever exceeds the expected variance.
  const float spread = sqrt(fmin(variance, 1.1f * expected)) / e.contrast;
  const Evidence seen = {variance,
                         slopes / disc.sharp_xy * squared(e.contrast) / dof,
                         dof,
                         spread * sqrt(solution.inverse[0]),
                         spread * sqrt(solution.inverse[1]),
                         spread * sqrt(solution.inverse[2]),
                         false};
  return seen;
}

// The nearest minimum to `e`. While `calibrating` it knows no blur, and ends on the estimate of its last
// pass.
BL_RARE_FN Fit fit_carefully(Team* team, Estimate e, bool calibrating) {
  Brake brake = released_brake();
  e.blur = 0.0f;
  bool fresh = true;
  for (int pass = 1;; ++pass) {
    const int left = team->left;
    const int top = team->top;
    keep_in_region(team, e.x, e.y);
    fresh = fresh || left != team->left || top != team->top;
    if (fresh) trust_all_blocks(team);
    const Disc disc = disc_at(team, e.z, true);
    for (int term = 0; term < team->bead.terms; ++term) shape_term(team, term, e.z, disc.radius_px);
    const float systematic = disc.systematic * squared(e.contrast);
    const float expected = expected_noise(team, e) + 1.5f * systematic;
    const CarefulPass shared = {e, region_x(team, e.x), region_y(team, e.y),
                                disc.radius_px * team->job.knots_per_px, expected};
    ModelSums sums = careful_sums(team, &shared);
    const bool reweighed = reweigh_blocks(team);
    // Where the image does not change with z, this gives a huge error bar in place of no solution.
    sums.values[BL_PACKED(2, 2)] += 1e-12f * sums.values[BL_PACKED(3, 3)];
    const float blur_gate =
        calibrating ? 1e30f : 25.0f * clumping(team) * expected + systematic * disc.pixels;
    const ModelStep solution = model_step(sums, BL_CAREFUL_UNKNOWNS, 0.0f, e.blur, blur_gate);
    const Step step = step_of(e, solution, sums);
    // Where the residual comes from an intruder, the step is that of the intruder as much as of the bead.
    // Where it comes from being out of place, it says nothing about the weights, unless it is so far above
    // the noise that most pixels were left out.
    const bool out_of_place = step.pixels > 0.5f * sums.values[BL_SUM_OF_PIXELS] &&
                              step.squares - step.gain < 1.1f * expected * step.pixels + 0.5f * step.gain;
    const bool intruded = fresh && reweighed && !out_of_place;
    fresh = fresh && reweighed && out_of_place && step.gain > 64.0f * expected;
    if (intruded && pass < BL_CAREFUL_PASSES) continue;
    if (!step_is_sane(e, step)) return lost_fit(e);
    const Move move = move_of(e, step, disc);
    Estimate next = moved(team, e, step, move, disc, &brake);
    next.blur += step.change.blur;

    Evidence seen = careful_evidence(next, disc, expected, solution, sums);
    const bool settled =
        has_settled(move, step.gain / expected, calibrating ? 1.0f : 10.0f, next.z == e.z) && !reweighed;
    const bool hopeless = pass >= 4 && seen.variance > seen.rings + 2.0f * expected;
    if (settled || hopeless || pass == BL_CAREFUL_PASSES) {
      seen.settled = settled || move.across + move.along < 1e-4f;
      Fit fit = judge(team, calibrating ? e : next, disc, seen, 0.06f);
      // What does not match can always be left out, but what remains must then be much more.
      const float pixels = sums.values[BL_SUM_OF_PIXELS];
      const float left_out = (0.95f * pixels - step.pixels) * expected / BL_EXCESS_HARM;
      if (!is_lost(fit) && left_out > 0.06f * seen.rings * seen.dof) fit.result.status |= BL_POOR_FIT;
      fit.doubt += 0.3f * (1.0f - step.pixels / pixels) * fit.result.misfit;
      fit.careful = true;
      fit.disturbed = reweighed || step.pixels < 0.95f * pixels || next.blur != 0.0f ||
                      sums.values[BL_SUM_OF_SQUARES] - step.gain > 1.03f * seen.variance * pixels;
      if (is_lost(fit) || !fit.disturbed) return fit;
      return with_intrusion(team, fit,
                            disc.energy * squared(e.contrast) / (expected * sqrt(team->job.grain)));
    }
    e = next;
  }
}
