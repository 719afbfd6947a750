// One bead through one frame: where to look for it, and whether to call what is there valid.

BL_STRUCT(Place) {
  float x, y;
};

// Where else a missing bead is sought: in turn at home, and on a ring around home and around where it was
// last. One place a frame keeps the cost of a lost bead small.
BL_FN Place scout_place(const Team* team, const History* history) {
  const int turn = history->misses % BL_SCOUT_PLACES;
  const int direction = turn / 2;
  const bool from_home = turn % 2 == 1 || direction == 0;
  const float distance = direction == 0 ? 0.0f : 0.4f * (float)team->job.roi;
  const float angle = 0.78539816f * (float)direction;
  const Place place = {(from_home ? 0.0f : history->last.x) + distance * cos(angle),
                       (from_home ? 0.0f : history->last.y) + distance * sin(angle)};
  return place;
}

BL_FN Place place_to_look(const Team* team, const History* history, bool scouting) {
  const Place last = {history->last.x, history->last.y};
  return scouting ? scout_place(team, history) : last;
}

BL_FN bool within_reach(const History* history, float x, float y) {
  const float from_last = squared(x - history->last.x) + squared(y - history->last.y);
  return fmin(from_last, x * x + y * y) < squared(history->reach_px);
}

BL_FN int next_misses(int misses) {
  return misses % BL_SCOUT_PLACES + 1;
}

// Adds the flags that every method shares, and the verdict.
BL_FN Result concluded(Team* team, Result result) {
  if ((result.status & BL_LOST) != 0) return result;
  if ((result.status & ~BL_CROWDED) == 0 && !too_near_edge(team, result.x, result.y))
    result.status |= BL_VALID;
  if (overhang_px(team, result.x, result.y) > 0.5f) result.status |= BL_AT_EDGE;
  if (team_saturated(team)) result.status |= BL_SATURATED;
  return result;
}

// x and y by any method but the calibrated fit, looking at one place.
BL_FN Located locate(Team* team, BeadState* state, Place place) {
  if (fits_formula(team->job.method)) return locate_by_model(team, state, place.x, place.y);
  // Symmetry finds the bead and vouches for it. Its answer is where the other methods start.
  const int method = team->job.method;
  const Centre centre = symmetry_centre(team, place.x, place.y, method == BL_SYMMETRY ? 0.002f : 0.05f);
  const Result result = {centre.x, centre.y, 0.0f, centre.sigma_x, centre.sigma_y, 0.0f, -1.0f, 0};
  Located located = {result, centre.noise, centre.strength, 0};
  // Dust is symmetric too, but much fainter than the bead that was here.
  if (!(clearly_symmetric(centre) && centre.strength > 0.05f * state->history.usual)) {
    located.result = lost_result();
  } else if (method == BL_COM) {
    located = by_centre_of_mass(team, located);
  } else if (method != BL_SYMMETRY) {
    located = by_mirror(team, located);
  }
  return located;
}

BL_FN Result follow_by_profile(Team* team, BeadState* state) {
  History* history = &state->history;
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Located located = locate(team, state, place_to_look(team, history, attempt == 1));
    Result result = located.result;
    if (result.status == BL_LOST || !within_reach(history, result.x, result.y)) continue;
    history->last.x = result.x;
    history->last.y = result.y;
    const float strength = located.strength;
    history->usual = history->usual > 0.0f
                         ? between(history->usual, fmin(strength, 4.0f * history->usual), 0.2f)
                         : strength;
    history->misses = 0;
    if (team->job.z_intervals > 0) result = with_z(team, located);
    if (!(fmax(result.sigma_x, result.sigma_y) < team->job.max_sigma_px)) result.status |= BL_POOR_FIT;
    return concluded(team, result);
  }
  history->misses = next_misses(history->misses);
  return lost_result();
}

BL_FN bool fits_better(Fit a, Fit b) {
  if (is_lost(a) || is_lost(b)) return !is_lost(a);
  return is_match(a) == is_match(b) ? a.strain < b.strain : is_match(a);
}

BL_FN bool needs_care(const Team* team, const History* history) {
  return history->disturbed != 0 || team->bead.terms > 1 || team->bead.backdrop != 0;
}

// Whether the plain fit can stand. A rise in misfit counts whether it is sudden or has crept in.
BL_FN bool is_undisturbed(Team* team, const History* history, Fit fit) {
  return is_match(fit) && fit.result.misfit < history->clean + fit.chance &&
         history->usual < history->clean + 0.45f * fit.chance &&
         overhang_px(team, fit.estimate.x, fit.estimate.y) <= 0.5f && !team_saturated(team);
}

// Where a fit starts, in the order of trying. Debris on the bead's centre spoils all starts but the third.
#define BL_FROM_LAST 0
#define BL_FROM_SEARCH 1
#define BL_FROM_LAST_AS_IT_WAS 2
#define BL_FROM_ELSEWHERE 3

BL_FN Fit fit_from(Team* team, History* history, int start) {
  Estimate e = history->last;
  if (start == BL_FROM_SEARCH || start == BL_FROM_ELSEWHERE) {
    const Place place = place_to_look(team, history, start == BL_FROM_ELSEWHERE);
    const Centre centre = symmetry_centre(team, place.x, place.y, 0.2f);
    if (!(centre.evidence > 2.0f)) return lost_fit(e);
    e = search_z(team, centre);
  }
  if (!(e.contrast > 0.0f)) return lost_fit(e);
  if (start != BL_FROM_LAST_AS_IT_WAS) {
    if (!approach(team, &e)) return lost_fit(e);
    if (!needs_care(team, history)) {
      const Fit fit = fit_plainly(team, e);
      // After a jump, a search costs less than care that is spent in the wrong place.
      if (is_undisturbed(team, history, fit)) return fit;
      if (start == BL_FROM_LAST && !is_match(fit)) return lost_fit(e);
      if (is_match(fit)) e = fit.estimate;
    }
  }
  // The core sees neither angular terms nor dirt, and is misled by them much as it was a frame ago.
  const float led = start == BL_FROM_LAST ? 1.0f : 0.0f;
#define BL_LED_FIELDS(each) each(x) each(y) each(z) each(level) each(contrast)
#define BL_LEAD(name) e.name += led * history->lead_##name;
#define BL_LEARN(name) history->lead_##name += 0.25f * led * (fit.estimate.name - e.name);
  BL_LED_FIELDS(BL_LEAD)
  const Fit fit = fit_carefully(team, e, false);
  if (is_match(fit)) {
    BL_LED_FIELDS(BL_LEARN)
  }
  return fit;
}

// In dim light a false minimum fits nearly as well as the true one, so any unusual rise calls a search.
BL_FN bool is_usual(const History* history, Fit fit) {
  return (fit.result.status & ~BL_CROWDED) == 0 && fit.result.misfit < history->usual + fit.doubt;
}

BL_FN void remember(History* history, Fit fit, int start) {
  history->last = fit.estimate;
  // After a search one frame is all there is to go by, so what chance explains of its misfit is left out.
  const float misfit = fit.result.misfit;
  history->usual = start == BL_FROM_LAST ? between(history->usual, misfit, 0.1f)
                                         : misfit - clamped(misfit - 1.0f, 0.0f, 0.6f * fit.chance);
  history->clean = fmax(fit.careful ? history->usual : fmin(history->clean, history->usual), 1.0f);
  history->reach_px = fit.reach_px;
  history->disturbed = fit.disturbed ? 1 : 0;
  history->misses = 0;
}

BL_FN Result follow_by_fit(Team* team, History* history) {
  Fit best = lost_fit(history->last);
  int start = history->misses == 0 ? BL_FROM_LAST : BL_FROM_SEARCH;
  for (; start <= BL_FROM_ELSEWHERE; ++start) {
    if (start == BL_FROM_LAST_AS_IT_WAS && history->misses % 3 != 0) continue;
    const Fit fit = fit_from(team, history, start);
    if (fits_better(fit, best) && within_reach(history, fit.estimate.x, fit.estimate.y)) best = fit;
    if (start == BL_FROM_LAST ? is_usual(history, best) : is_match(best)) break;
  }
  if (is_match(best)) {
    remember(history, best, start);
  } else {
    history->misses = next_misses(history->misses);
  }
  if (start != BL_FROM_LAST) {
#define BL_FORGET(name) history->lead_##name = 0.0f;
    BL_LED_FIELDS(BL_FORGET)
  }
  return concluded(team, best.result);
}

// The commonest way through follow_by_fit(), on its own. Where that would go another way, this changes
// nothing and returns false.
BL_FN bool follow_quickly(Team* team, History* history, Result* result) {
  Estimate e = history->last;
  if (history->misses != 0 || needs_care(team, history) || !approach(team, &e)) return false;
  const Fit fit = fit_plainly(team, e);
  if (!is_undisturbed(team, history, fit) || !is_usual(history, fit) ||
      !within_reach(history, fit.estimate.x, fit.estimate.y))
    return false;
  remember(history, fit, BL_FROM_LAST);
  *result = concluded(team, fit.result);
  return true;
}

// The team holds a region of this frame, or has left and top at -1.
// `by_fit` is whether the job is the calibrated fit. A GPU gives it as a constant, so that each kernel holds
// only its own half of the code.
BL_FN Result follow_bead(Team* team, BeadState* state, bool by_fit) {
  if (team->bead.usable == 0) return lost_result();
  if (by_fit) return follow_by_fit(team, &state->history);
  Result result = follow_by_profile(team, state);
  if (team->job.z_intervals == 0) result.status |= BL_NO_Z;
  return result;
}
