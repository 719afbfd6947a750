// From a start to the nearest minimum: first on the core, where passes are cheap, and then on the whole
// region.
#if defined(BL_FIT_REFINE_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_REFINE_INL
#undef BL_FIT_REFINE_INL
#else
#define BL_FIT_REFINE_INL
#endif

#include "algorithm/fit/intrusion.inl"
#include "algorithm/fit/neighbours.inl"
#include "algorithm/fit/sensor.inl"

#define BL_MAX_CORE_PASSES 5
#define BL_MAX_WHOLE_PASSES 7
// These are shares of the rings' energy by which a step changes the image.
// After a larger step in x and y, the other unknowns mean nothing yet.
#define BL_FAR_CHANGE 0.25f
// After smaller ones than these, one pass over the whole region is usually enough.
#define BL_CORE_SETTLED_ACROSS 0.06f
#define BL_CORE_SETTLED_ALONG 0.01f
// The last step must be smaller than this, and is too small to matter below this.
#define BL_MAX_LAST_CHANGE 0.01f
#define BL_NEGLIGIBLE_CHANGE 1e-7f
// The slope along z may change by no more than this share during the last step.
#define BL_MAX_LAST_BEND 0.1f
// A bead whose reach is under this share of its region has a neighbour's fringes in that region.
#define BL_FRINGED_REACH 0.6f
// A fit that has run out of passes still counts if its last step was below this.
#define BL_NEAR_ENOUGH_CHANGE 1e-4f
// A core that leaves more than this share of its rings' energy is not worth a pass over the whole region.
#define BL_IMPLAUSIBLE_CORE 0.5f
// A bead and its neighbours are fitted by turns, until the bead's step is shorter than this. What a neighbour
// takes up of such an error, and hands back, is under one error bar.
#define BL_HARMLESS_ERROR_BARS 30.0f
#define BL_MAX_NEIGHBOUR_TURNS 3
// After the core's passes, the model is within this share of the template's peak of the pixels.
#define BL_MODEL_LEEWAY 0.05f
// The round image leaves out a lump, which can be as strong as the rings.
#define BL_ROUND_LEEWAY 1.0f
// A movie leaves about this many times what the stack itself left beyond the noise.
#define BL_EXPECTED_SYSTEMATIC 1.5f
// Blur is admitted beyond 5 standard deviations, and watched beyond a third of that chi2.
#define BL_BLUR_CHI2 25.0f
#define BL_BLUR_WATCHED 0.33f

// The pixels near the centre, after a step.
BL_STRUCT(Core) {
  Estimate estimate;
  // BL_LOST if there is no bead to close in on, BL_POOR_FIT if the core does not look like it, and with that
  // BL_OUT_OF_RANGE if z ran into an end of the table.
  int status;
  float mismatch;    // what it left beyond the noise, as a share of its rings' energy
  float error_bars;  // the length of the step
  bool settled;
};

BL_FN Core step_on_core(Team* team, Estimate e, Setting setting, Brake* brake) {
  Core core = {e, 0, 1.0f, 0.0f, true};
  const Box box = core_box(team, e.x, e.y);
  // A core that the image's edge cuts does not match its guide; the whole region copes better.
  if (!is_inside_region(team, box)) return core;
  View view = own_view(team, e);
  view.radius_px = team->bead.fit.core_radius_px;
  const Guide guide = own_guide(team, &view, e.z, false);
  const float noise = expected_noise(team, e);
  // Even a flash of the lamp leaves smaller residuals than this. A stuck pixel need not.
  const float leeway = e.contrast * (1.0f + 2.0f * guide.peak);
  const FitPass pass = {view, box, setting, e, own_image(team).image.unit, noise, leeway};
  const PassSums sums = own_sums(team, &pass, BL_CORE_PASS);
  Step step = solve_own(team, &guide, &sums, BL_CORE_UNKNOWNS);
  if (!step_is_sane(e, &step)) {
    core.status = BL_LOST;
    return core;
  }
  core.error_bars = sqrt(fmax(step.chi2_fall, 0.0f) / noise);
  Move move = move_of(team, &step, &guide, contrast_during(e, &step));
  if (move.across > BL_FAR_CHANGE) {
    core.estimate = moved_across(e, move);
  } else {
    allow_for_being_off_centre(&step, &guide, move, e.contrast);
    move = move_of(team, &step, &guide, contrast_during(e, &step));
    core.estimate = moved(team, e, &step, move, &guide, brake);
  }
  const bool stuck = core.estimate.z == e.z && is_at_end_of_table(team, e.z);
  const float contrast2 = squared(core.estimate.contrast);
  core.mismatch =
      (step.chi2 - (2.0f * noise + BL_SYSTEMATIC_MARGIN * guide.systematic * contrast2) * sums.pixels) /
      (guide.energy * contrast2);
  if (!(core.mismatch < BL_IMPLAUSIBLE_CORE)) core.status = BL_POOR_FIT | (stuck ? BL_OUT_OF_RANGE : 0);
  core.settled = move.across < BL_CORE_SETTLED_ACROSS && (move.along < BL_CORE_SETTLED_ALONG || stuck);
  return core;
}

// Brings the estimate close.
BL_FN Core approach(Team* team, const FitHistory* history, Estimate e) {
  Brake brake = released_brake();
  Core core = {e, 0, 0.0f, 0.0f, false};
  BL_NO_UNROLL
  for (int count = 0; count < BL_MAX_CORE_PASSES && !core.settled; ++count) {
    keep_in_region(team, core.estimate.x, core.estimate.y);
    core = step_on_core(team, core.estimate, setting_of(team, history), &brake);
  }
  if (has_faded(team, core.estimate, BL_FADED_CONTRAST)) core.status = BL_LOST;
  return core;
}

// A guide's matrix is about 3% off, so a step leaves that share of its length, and one of several error bars
// can be the last. It leaves more when the bead is off centre or the region small.
BL_FN float tolerated_error_bars(const Team* team, Estimate e, bool own_matrix) {
  const float roi = (float)team->job.roi;
  if (own_matrix) return BL_MAX_LAST_ERROR_BARS;
  return clamped(roi * fmin(roi, 64.0f) / (128.0f * (off_centre_px(team, e.x, e.y) + 0.5f)), 1.0f,
                 team->bead.fit.max_last_error_bars);
}

// Whether the bead's own rings reach full scale, and not just a hot pixel, which any pass leaves out.
BL_FN bool rings_saturate(const Team* team, Estimate e, const Guide* guide, float variance) {
  // The light's slope and the gains can add a tenth.
  return team_saturated(team) &&
         e.level + e.contrast * (0.1f + 1.1f * guide->peak) + sqrt(BL_OUTLIER_CHI2 * variance) >
             team->job.full_scale;
}

// A pass over all of the region that the template covers.
BL_FN FitPass whole_pass(const Team* team, View view, const Guide* guide, Estimate e, Setting setting) {
  const Template own = own_image(team).image;
  FitPass pass = {view,
                  {0, 0, 0, 0},
                  setting,
                  e,
                  own.unit,
                  expected_noise(team, e) + BL_EXPECTED_SYSTEMATIC * guide->systematic * squared(e.contrast),
                  (team->by_rings ? BL_ROUND_LEEWAY : BL_MODEL_LEEWAY) * guide->peak * e.contrast};
  pass.box = covered_box(team, own.support, &pass.view);
  pass.box.top = (pass.box.top + BL_BLOCK_PX - 1) & -BL_BLOCK_PX;
  return pass;
}

// The fall of chi2 beyond which blur is admitted.
BL_FN float blur_gate(const Team* team, const FitPass* pass, const Guide* guide, float pixels) {
  return BL_BLUR_CHI2 * clumping(team) * pass->variance +
         guide->systematic * squared(pass->e.contrast) * pixels;
}

// Tests a frame that has been fitted, so that the next is fitted with blur if this one shows a sign of it.
// The backdrop must be as the fit left it.
BL_RARE_FN void watch_for_blur(Team* team, FitHistory* history, Estimate e) {
  const View view = own_view(team, e);
  Guide guide = own_guide(team, &view, e.z, true);
  const FitPass pass = whole_pass(team, view, &guide, e, setting_among_neighbours(team, history));
  const PassSums sums = weighted_sums(team, &pass);
  if (!take_normal_matrix(&guide, &sums)) return;
  Step step = solve(&guide, &sums, BL_UNKNOWNS);
  const float gate = blur_gate(team, &pass, &guide, sums.pixels);
  history->blurred = gate_blur(&step, &guide, &e, gate) > BL_BLUR_WATCHED ? 1 : 0;
}

// The nearest minimum to `e` in the loaded region. Its status holds the faults found; whether it is valid is
// decided later. While `calibrating` it knows no blur.
BL_FN Fit fit_region(Team* team, FitHistory* history, Estimate e, Setting setting, bool test_for_blur,
                     bool calibrating) {
  Brake brake = released_brake();
  BL_NO_UNROLL
  for (int count = 1; count <= BL_MAX_WHOLE_PASSES; ++count) {
    const View view = own_view(team, e);
    Guide guide = own_guide(team, &view, e.z, true);
    const float systematic = guide.systematic * squared(e.contrast);
    const FitPass pass = whole_pass(team, view, &guide, e, setting);
    const float variance = pass.variance;
    const bool cut = share_of_region(team, pass.box) < 1.0f;
    if (share_of_region(team, pass.box) < 0.1f) return lost_fit(e);
    if (cut || team->job.roi % BL_BLOCK_PX != 0) clear_block_sums(team);
    const bool own_matrix = setting.weighted || cut || rings_saturate(team, e, &guide, variance) ||
                            (!has_angle(team) && (test_for_blur || e.blur != 0.0f || view.radius_px > 0.0f));
    PassSums sums;
    Step step;
    float rings = guide.energy;
    float kept = 1.0f;
    if (own_matrix) {
      sums = weighted_sums(team, &pass);
      const float along = sums.values[BL_PACKED(BL_Z, BL_Z)] / (guide.sharp_z * guide.energy);
      if (!take_normal_matrix(&guide, &sums)) sums.values[BL_GRADIENT(BL_X)] = BL_HUGE;
      step = solve(&guide, &sums, BL_UNKNOWNS);
      const float gate = calibrating ? BL_HUGE : blur_gate(team, &pass, &guide, sums.pixels);
      if (!has_angle(team)) history->blurred = gate_blur(&step, &guide, &e, gate) > BL_BLUR_WATCHED ? 1 : 0;
      // The rings count by their slopes, since a flat core or a blank corner would match at any height.
      rings =
          0.5f * (sums.values[BL_PACKED(BL_X, BL_X)] + sums.values[BL_PACKED(BL_Y, BL_Y)]) / guide.sharp_xy;
      kept = fmin(along, rings / guide.energy);
    } else {
      sums = own_sums(team, &pass, BL_WHOLE_PASS);
      step = solve_own(team, &guide, &sums, BL_WHOLE_UNKNOWNS);
    }
    const bool sane = step_is_sane(e, &step);
    const Move move = move_of(team, &step, &guide, contrast_during(e, &step));
    const float before = e.z;
    // A step that the brake shortens is no sign of being near the answer.
    const float wanted_fall = step.chi2_fall;
    const float tolerated = fmin(tolerated_error_bars(team, e, own_matrix),
                                 fmax(BL_MAX_LAST_BEND / bend_per_error_bar(&guide, e, variance), 1.0f));
    if (sane) e = moved(team, e, &step, move, &guide, &brake);
    const bool stuck = e.z == before && is_at_end_of_table(team, e.z);

    // The blocks are not to blame for what this step will take away, nor for what the calibration left.
    // After a long first step, the next pass can tell better.
    const bool was_weighted = setting.weighted;
    const float excused =
        2.0f * ((sane ? step.chi2_fall : 0.0f) + systematic * sums.pixels) / (rings + 1e-30f);
    const bool too_early = count == 1 && sane && wanted_fall > squared(tolerated) * variance;
    const bool renewed = too_early || (!stuck && renew_weights(team, &setting, before, variance, excused));
    history->weighted = setting.weighted ? 1 : 0;
    if (!sane && !renewed) break;
    if (!sane) continue;

    const float change = move.across + (stuck ? 0.0f : move.along);
    const float dof = fmax(sums.weight * (1.0f - (float)BL_WHOLE_UNKNOWNS / sums.pixels), 1e-6f);
    Evidence seen = {step.chi2 / dof,
                     rings * squared(e.contrast) / dof,
                     dof,
                     1.0f - sums.weight / sums.pixels,
                     kept,
                     was_weighted,
                     false};
    // Weights bring the variance down to the expected one, unless they are still on their way.
    const float error_variance = was_weighted ? fmin(seen.variance, variance) : seen.variance;
    const bool settled =
        (!renewed && wanted_fall < squared(tolerated) * error_variance && change < BL_MAX_LAST_CHANGE) ||
        (!renewed && change < BL_NEGLIGIBLE_CHANGE) || (stuck && change < BL_MAX_LAST_CHANGE);
    // A fit that is still this far from the pixels is in the wrong place.
    const bool hopeless = count >= 3 && seen.variance > seen.rings + 2.0f * variance;
    const bool last = settled || hopeless || count == BL_MAX_WHOLE_PASSES;
    const bool only_weights_change = renewed && !too_early && !calibrating && change < BL_MAX_LAST_CHANGE;
    if (!last && !only_weights_change) continue;
    seen.settled = settled || change < BL_NEAR_ENOUGH_CHANGE;
    Fit fit = judge(team, e, &guide, seen);
    if (!is_lost(fit) && setting.weighted && !stuck) {
      fit =
          with_intrusion(team, fit, guide.energy * squared(e.contrast) / (variance * sqrt(team->job.grain)));
    }
    // Further weights cannot mend a mismatch that lies all round the bead.
    if (last || fit.all_round > BL_TOLERATED_WEIGHTED_CHANGE) return fit;
  }
  return lost_fit(e);
}

// The same with the neighbours subtracted first. Their fringes have misled the core, and the core's error
// misleads them, so they take turns. While `calibrating`, the estimate is good from the start.
BL_FN Fit fit_among_neighbours(Team* team, FitHistory* history, Estimate e, bool test_for_blur,
                               bool calibrating) {
  keep_in_region(team, e.x, e.y);
  const Setting setting = setting_among_neighbours(team, history);
  bool crowded = false;
  BL_NO_UNROLL
  for (int turn = 0; turn < BL_MAX_NEIGHBOUR_TURNS && team->bead.fit.neighbours > 0; ++turn) {
    crowded = subtract_neighbours(team, e, setting,
                                  calibrating ? BL_CALIBRATING
                                  : turn == 0 ? BL_FOLLOWING
                                              : BL_POLISHING);
    if (calibrating || !crowded) break;
    Brake brake = released_brake();
    const Core core = step_on_core(team, e, setting, &brake);
    if (core.status != 0) break;
    e = core.estimate;
    if (core.error_bars < BL_HARMLESS_ERROR_BARS) break;
  }
  Fit fit = fit_region(team, history, e, setting, test_for_blur, calibrating);
  if (is_lost(fit)) return fit;
  if (crowded) fit.result.status |= BL_CROWDED;
  return crowded || team->bead.reach_px < BL_FRINGED_REACH * (float)team->job.roi ? beside_neighbour(fit)
                                                                                  : fit;
}

// Before a bead's first frame.
BL_RARE_FN void start_memory(Team* team, FitHistory* history) {
  start_gains(team);
  start_neighbours(team);
  team_sync(team);
  history->started = 1;
}

#endif
