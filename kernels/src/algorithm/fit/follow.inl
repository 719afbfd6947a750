// One bead through one frame by the fit: which starts to try, and how much a missing bead may cost.
#if defined(BL_FIT_FOLLOW_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_FOLLOW_INL
#undef BL_FIT_FOLLOW_INL
#else
#define BL_FIT_FOLLOW_INL
#endif

#include "algorithm/fit/angle.inl"
#include "algorithm/fit/refine.inl"
#include "algorithm/fit/rings.inl"
#include "algorithm/fit/search.inl"
#include "algorithm/fit/turn_test.inl"
#include "algorithm/symmetry.inl"

// Where a fit starts, in the order of trying. Debris on the bead's centre spoils all starts but the third.
#define BL_FROM_LAST 0
#define BL_FROM_SEARCH 1
#define BL_FROM_LAST_AS_IT_WAS 2
#define BL_FROM_ELSEWHERE 3

// A quick pass cannot tell blur from a change of z, so one frame in so many is tested for it.
#define BL_BLUR_TEST_PERIOD 64
// The count of valid frames goes back by half when it gets here. All periods divide that.
#define BL_MAX_VALID_FRAMES (1 << 20)
// The usual misfit forgets at this rate.
#define BL_MISFIT_RATE 0.1f
// The noise is known only roughly in less than this share of the stack's light.
#define BL_DIM_LIGHT 0.5f
// The round part of the rings may differ from the calibration by this share of their energy at the most. What
// the model of blur leaves adds so much for each px^4 of it.
#define BL_MAX_MISMATCH 0.015f
#define BL_MISMATCH_OF_BLUR 0.05f
// A search needs the centre no better than this, and takes a centre with this much evidence for a bead.
#define BL_SEARCH_TOLERANCE_PX 0.3f
#define BL_SEARCH_EVIDENCE 2.0f

// Whether a start is worth what it may cost. A bead in debt keeps to one that costs little unless the bead is
// there: a quick search if something is at its place, and else its last estimate. Other places are tried only
// with savings in hand, so that some are left for when the bead comes back to its own.
BL_FN bool may_try(const Team* team, const History* history, int start) {
  const FitHistory* own = &history->fit;
  const float credit = own->credit - team->work;
  const bool occupied = (own->status & BL_LOST) == 0 &&
                        squared(own->seen_x - history->last.x) + squared(own->seen_y - history->last.y) <
                            squared(team->job.slack_px);
  const bool may_search = occupied || history->last.contrast == 0.0f;
  if (start == BL_FROM_LAST)
    return history->last.contrast > 0.0f && credit > (may_search ? 0.0f : -2.0f * BL_MAX_CREDIT);
  if (start == BL_FROM_SEARCH) return credit > (may_search ? -2.0f : -0.5f) * BL_MAX_CREDIT;
  if (start == BL_FROM_LAST_AS_IT_WAS)
    return credit > 0.0f && history->misses % 3 == 0 && history->last.contrast > 0.0f;
  return credit > 0.5f * BL_MAX_CREDIT;
}

// A start that owes nothing to earlier frames but the place. Its contrast is 0 if there is no sign of a bead.
BL_FN Estimate search_from(Team* team, History* history, int start) {
  const Place seen = {history->fit.seen_x, history->fit.seen_y};
  Place place = start == BL_FROM_ELSEWHERE ? scout_place(team, history) : seen;
  Estimate none = history->last;
  none.contrast = 0.0f;
  keep_in_region(team, place.x, place.y);
  const Survey survey = survey_region(team);
  if (is_blank(team, survey)) return none;
  float noise = history->last.noise;
  // Without credit, the bead is taken to be where it seemed to be.
  if (history->fit.credit > team->work) {
    const Centre centre =
        centre_of_gradients(team, place.x, place.y, BL_SEARCH_TOLERANCE_PX, has_angle(team));
    const bool promising = has_angle(team) ? centre.settled
                                           : centre.evidence > BL_SEARCH_EVIDENCE &&
                                                 within_reach(team, history, centre.x, centre.y);
    if (!promising) return none;
    place.x = centre.x;
    place.y = centre.y;
    noise = centre.noise;
    keep_in_region(team, place.x, place.y);
  } else if (has_angle(team)) {
    return none;
  }
  const Template image = has_angle(team) ? team->bead.fit.round.image : own_image(team).image;
  const Estimate found = search_z(team, image, place.x, place.y, survey, noise);
  return has_angle(team) && found.contrast > 0.0f ? search_angle(team, &history->fit, found) : found;
}

// Whether noise does not explain all of the residual.
// In light that is far dimmer than the stack's, the misfit cannot tell.
BL_FN bool leaves_more_than_noise(const Team* team, const History* history, Estimate e, float misfit) {
  return history->fit.weighted != 0 || misfit > BL_NOISE_MARGIN || light_share(team, e.level) < BL_DIM_LIGHT;
}

// Looks at the rings of a bead that comes back, whose misfit has jumped, or whose misfit could hide that it
// is beyond an end. A round image's misfit says little, so its rings are looked at whenever a test is `due`.
BL_FN Fit with_rings_checked(Team* team, const History* history, Fit fit, int start, bool due) {
  if ((fit.result.status & ~BL_CROWDED) != 0 || team->bead.from_stack == 0) return fit;
  const bool followed = (history->fit.status & BL_VALID) != 0;
  const bool back = !followed && history->traits.mismatch > 0.0f;
  const bool usual = followed && start == BL_FROM_LAST && fit.to_end > BL_MISMATCH_JUMP &&
                     fit.result.misfit < history->fit.usual_misfit + fit.misfit_noise;
  const bool doubted =
      !usual && (back || leaves_more_than_noise(team, history, fit.estimate, fit.result.misfit));
  if (!(team->by_rings ? due || start != BL_FROM_LAST || fit.to_end <= BL_MISMATCH_JUMP : doubted))
    return fit;
  fit.mismatch = mismatch_of(team, &history->fit, fit.estimate, fit.variance);
  const float mismatch = fit.mismatch - (followed ? BL_MISMATCH_OF_BLUR * squared(fit.estimate.blur) : 0.0f);
  fit.misshapen = is_sudden(team, history, mismatch) || mismatch > BL_MAX_MISMATCH;
  if (fit.misshapen) fit.result.status |= BL_POOR_FIT;
  if (fit.mismatch > fit.to_end + BL_MIN_TRAIT && followed) fit.result.status |= BL_OUT_OF_RANGE;
  return fit;
}

BL_FN Fit fit_from_estimate(Team* team, History* history, Estimate e, int start) {
  const bool in_debt = history->fit.credit <= 0.0f;
  clear_backdrop(team, 1);
  if (start != BL_FROM_LAST_AS_IT_WAS) {
    const Core core = approach(team, &history->fit, e);
    e = core.estimate;
    const bool matches =
        core.status == 0 && core.mismatch < BL_TOLERATED_CHANGE && !is_at_end_of_table(team, e.z);
    // The search will take a closer look at anything less than a match.
    if (start == BL_FROM_LAST && history->misses != 0 && !matches) return lost_fit(e);
    // Debris that was left out of the last frame may be why the core looks wrong.
    const bool excused = start == BL_FROM_LAST && history->fit.weighted != 0 && core.status == BL_POOR_FIT;
    if ((core.status != 0 && !excused) || (in_debt && !matches)) {
      Fit fit = lost_fit(e);
      fit.result.status = core.status != 0
                              ? core.status
                              : BL_POOR_FIT | (is_at_end_of_table(team, e.z) ? BL_OUT_OF_RANGE : 0);
      fit.result.x = e.x;
      fit.result.y = e.y;
      fit.unexplained = BL_HUGE;
      return fit;
    }
  } else {
    keep_in_region(team, e.x, e.y);
    if (is_blank(team, survey_region(team))) return lost_fit(e);
  }
  const bool test_for_blur = history->fit.blurred != 0 || history->fit.valid_frames == 0;
  return fit_among_neighbours(team, &history->fit, e, test_for_blur, false);
}

// Fits the image that the bead had in the last frame. If a test then says that it has turned, or turned back,
// the other image is fitted. If that does not match, the first is fitted again.
BL_FN Fit fit_from(Team* team, History* history, int start) {
  FitHistory* own = &history->fit;
  Estimate e = history->last;
  if (has_angle(team)) e.angle += own->spin;
  if (start == BL_FROM_SEARCH || start == BL_FROM_ELSEWHERE) e = search_from(team, history, start);
  if (!(e.contrast > 0.0f)) return lost_fit(e);
  BL_NO_UNROLL
  for (int attempt = 0;; ++attempt) {
    Fit fit = fit_from_estimate(team, history, e, start);
    const bool due = attempt > 0 || is_due_for_turn_test(team, own, fit);
    if (due) own->tested_misfit = fit.result.misfit;
    if (attempt == 0 && due && has_turned(team, own, fit.estimate) != team->by_rings) {
      e = fit.estimate;
    } else {
      fit = with_rings_checked(team, history, fit, start, due);
      if (attempt != 1 || is_match(fit)) return fit;
    }
    team->by_rings = !team->by_rings;
    own->weighted = 0;
    e.blur = 0.0f;
  }
}

// In dim light a false minimum fits nearly as well as the true one, so any unusual rise calls a search.
BL_FN bool is_usual(const History* history, Fit fit) {
  return (fit.result.status & ~BL_CROWDED) == 0 && !fit.vague &&
         fit.result.misfit <
             history->fit.usual_misfit + fit.misfit_margin * fmin(history->fit.usual_misfit, 1.0f);
}

BL_FN void remember(const Team* team, History* history, Fit fit, int start) {
  if (has_angle(team)) {
    history->fit.spin = next_spin(&history->fit, history->last.angle, fit.estimate.angle);
    fit.estimate.angle = within_half_turn(fit.estimate.angle);
  }
  history->last = fit.estimate;
  const bool same_image = fit.by_rings == (history->fit.turned != 0);
  history->fit.turned = fit.by_rings ? 1 : 0;
  // After a search one frame is all there is to go by, so what noise explains of its misfit is left out.
  const float misfit = fit.result.misfit;
  history->fit.usual_misfit = start == BL_FROM_LAST && same_image
                                  ? between(history->fit.usual_misfit, misfit, BL_MISFIT_RATE)
                                  : misfit - clamped(misfit - 1.0f, 0.0f, 0.6f * fit.misfit_noise);
  history->fit.tested_misfit = faded_tested_misfit(&history->fit);
  history->traits.reach_px = fit.reach_px;
  if (history->traits.mismatch == 0.0f && (fit.result.status & BL_OUT_OF_RANGE) == 0)
    history->traits.mismatch = fit.mismatch;
  history->misses = 0;
}

BL_STRUCT(Outcome) {
  Result result;
  // Whether the region and the backdrop are still those of the fit that gave it.
  bool may_learn;
};

// The team holds a region of this frame, or has left and top at -1.
BL_FN Outcome follow_by_fit(Team* team, History* history) {
  FitHistory* own = &history->fit;
  own->credit = fmin(own->credit + BL_CREDIT_PER_FRAME, BL_MAX_CREDIT);
  Fit best = lost_fit(history->last);
  Outcome unchanged = {best.result, false};
  unchanged.result.status = own->status;
  if (team->bead.usable == 0 || team->lead->retired != 0) return unchanged;
  if (own->started == 0) start_memory(team, own);
  team->by_rings = own->turned != 0;
  bool searched = false;
  int start = BL_FROM_LAST;
  BL_NO_UNROLL
  for (; start <= BL_FROM_ELSEWHERE; ++start) {
    if (!may_try(team, history, start)) continue;
    const Fit fit = fit_from(team, history, start);
    searched = searched || start != BL_FROM_LAST;
    // Among vague heights the search decides, so that the answer does not depend on the frame before.
    const bool better = (best.vague && is_match(fit)) || fits_better(fit, best);
    if (better && within_reach(team, history, fit.estimate.x, fit.estimate.y)) best = fit;
    if (start == BL_FROM_LAST ? is_usual(history, best) : is_match(best)) break;
  }
  // A bead that was not valid, and is too deep in debt for a search, keeps its status.
  if ((own->status & BL_VALID) == 0 && !searched && is_lost(best)) {
    own->credit -= team->work;
    return unchanged;
  }
  const bool in_range = (best.result.status & ~BL_CROWDED) == 0;
  if ((in_range || best.misshapen) && !passes_probation(history, in_range)) best.result.status |= BL_POOR_FIT;
  if (is_match(best)) {
    remember(team, history, best, start);
    if (best.by_rings) best.result = as_of_learnt_image(team, best);
  } else {
    history->misses = next_misses(history->misses);
    own->weighted = 0;
    own->spin = 0.0f;
  }
  own->seen_x = is_lost(best) ? history->last.x : best.estimate.x;
  own->seen_y = is_lost(best) ? history->last.y : best.estimate.y;
  const Result result = concluded(team, best.result);
  const bool valid = (result.status & BL_VALID) != 0;
  // A bead that is only too near the edge is tracked like any other.
  own->credit = in_range ? BL_MAX_CREDIT : own->credit - team->work;
  own->status = result.status;
  if (valid) own->valid_frames += own->valid_frames < BL_MAX_VALID_FRAMES ? 1 : 1 - BL_MAX_VALID_FRAMES / 2;
  Outcome outcome = {result, valid && start == BL_FROM_LAST && !team->by_rings};
  if (is_match(best)) outcome.result.status |= BL_MATCHED;
  return outcome;
}

// What can wait until the result is on its way.
BL_FN void learn_from_frame(Team* team, History* history, Outcome outcome) {
  if (!outcome.may_learn) return;
  // It is so already. Saying it lets a GPU's compiler drop the round image from what follows.
  team->by_rings = false;
  FitHistory* own = &history->fit;
  // Beads take their turns by their places, which stay the same when others come and go.
  const int turn = own->valid_frames + team->bead.home_x + 5 * team->bead.home_y;
  if (turn % BL_BLUR_TEST_PERIOD == 0 && own->blurred == 0 && !has_angle(team))
    watch_for_blur(team, own, history->last);
  if (turn % BL_BLUR_TEST_PERIOD == BL_BLUR_TEST_PERIOD / 2) {
    history->traits.mismatch = leaves_more_than_noise(team, history, history->last, own->usual_misfit)
                                   ? mismatch_of(team, own, history->last, BL_HUGE)
                                   : BL_MIN_TRAIT;
  }
  const float rate = learning_rate(own, history->fit.usual_misfit);
  // The model of blur is rough, and what it leaves is not the sensor's.
  if (rate > 0.0f && history->last.blur == 0.0f) learn_gains(team, own, history->last, rate);
}

#endif
