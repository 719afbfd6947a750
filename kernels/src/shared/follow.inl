// One bead through one frame: where to look for it, and whether to call what is there valid.

BL_STRUCT(Place) {
  float x, y;
};

// Where else a missing bead is sought: in turn at home, and on a ring around home and around where it was
// last. One place a frame keeps the cost of a lost bead small.
BL_FN Place scout_place(const Team* team, BeadState state) {
  const int turn = state.misses % BL_SCOUT_PLACES;
  const int direction = turn / 2;
  const bool from_home = turn % 2 == 1 || direction == 0;
  const float distance = direction == 0 ? 0.0f : 0.4f * (float)team->job.roi;
  const float angle = 0.78539816f * (float)direction;
  const Place place = {(from_home ? 0.0f : state.last.x) + distance * cos(angle),
                       (from_home ? 0.0f : state.last.y) + distance * sin(angle)};
  return place;
}

BL_FN Place place_to_look(const Team* team, BeadState state, bool scouting) {
  const Place last = {state.last.x, state.last.y};
  return scouting ? scout_place(team, state) : last;
}

BL_FN bool within_reach(const Team* team, BeadState state, float x, float y) {
  const float from_last = squared(x - state.last.x) + squared(y - state.last.y);
  return least(from_last, x * x + y * y) < squared(team->bead.reach_px);
}

BL_FN int next_misses(int misses) {
  return misses % BL_SCOUT_PLACES + 1;
}

// Adds the flags that every method shares, and the verdict.
BL_FN Result concluded(Team* team, Result result) {
  if ((result.status & BL_LOST) != 0) return result;
  if (result.status == 0 && !too_near_edge(team, result.x, result.y)) result.status = BL_VALID;
  if (overhang_px(team, result.x, result.y) > 0.5f) result.status |= BL_AT_EDGE;
  if (team_saturated(team)) result.status |= BL_SATURATED;
  return result;
}

// x and y by any method but the calibrated fit, looking at one place.
BL_FN Located locate(Team* team, BeadState* state, Place place) {
  if (team->job.method >= BL_GAUSS) return locate_by_model(team, state, place.x, place.y);
  // Symmetry finds the bead and vouches for it. Its answer is where the other methods start.
  const int method = team->job.method;
  const Centre centre = symmetry_centre(team, place.x, place.y, method == BL_SYMMETRY ? 0.002f : 0.05f);
  const Result result = {centre.x, centre.y, 0.0f, centre.sigma_x, centre.sigma_y, 0.0f, -1.0f, 0};
  Located located = {result, centre.noise, centre.strength, 0};
  // Dust is symmetric too, but much fainter than the bead that was here.
  if (!(clearly_symmetric(centre) && centre.strength > 0.05f * state->usual)) {
    located.result = lost_result();
  } else if (method == BL_COM) {
    located = by_centre_of_mass(team, located);
  } else if (method != BL_SYMMETRY) {
    located = by_mirror(team, located);
  }
  return located;
}

BL_FN Result follow_by_profile(Team* team, BeadState* state) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Located located = locate(team, state, place_to_look(team, *state, attempt == 1));
    Result result = located.result;
    if (result.status == BL_LOST || !within_reach(team, *state, result.x, result.y)) continue;
    state->last.x = result.x;
    state->last.y = result.y;
    const float strength = located.strength;
    state->usual =
        state->usual > 0.0f ? between(state->usual, least(strength, 4.0f * state->usual), 0.2f) : strength;
    state->misses = 0;
    if (team->job.z_intervals > 0) result = with_z(team, located);
    // Rings have false centres about a pixel from the true one, which so vague an answer may have reached.
    const float vaguest = team->job.method >= BL_GAUSS ? 0.5f : 0.15f;
    if (!(most(result.sigma_x, result.sigma_y) < vaguest)) result.status |= BL_POOR_FIT;
    return concluded(team, result);
  }
  state->misses = next_misses(state->misses);
  return lost_result();
}

BL_FN bool fits_better(Fit a, Fit b) {
  if ((a.result.status & BL_LOST) != 0) return false;
  return (b.result.status & BL_LOST) != 0 || a.variance < b.variance;
}

// Tries the last frame's answer, then a search at the same place, then a search elsewhere.
BL_FN Result follow_by_fit(Team* team, BeadState* state) {
  Fit best = lost_fit(state->last);
  int attempt = state->misses == 0 ? 0 : 1;
  for (; attempt < 3; ++attempt) {
    Estimate start = state->last;
    if (attempt > 0) {
      const Place place = place_to_look(team, *state, attempt == 2);
      const Centre centre = symmetry_centre(team, place.x, place.y, 0.2f);
      if (!(centre.evidence > 2.0f)) continue;
      start = search_z(team, centre);
      if (!(start.contrast > 0.0f)) continue;
    }
    const Fit fit = refine(team, start);
    if (fits_better(fit, best) && within_reach(team, *state, fit.estimate.x, fit.estimate.y)) best = fit;
    // In dim light a false minimum fits nearly as well as the true one, so any unusual rise calls a search.
    const bool usual = best.result.status == 0 && best.result.misfit < state->usual + best.doubt;
    if (attempt == 0 ? usual : (best.result.status & (BL_LOST | BL_POOR_FIT)) == 0) break;
  }

  if ((best.result.status & (BL_LOST | BL_POOR_FIT)) == 0) {
    state->last = best.estimate;
    state->usual = between(state->usual, best.result.misfit, attempt == 0 ? 0.1f : 1.0f);
    state->misses = 0;
  } else {
    state->misses = next_misses(state->misses);
  }
  return concluded(team, best.result);
}

// `by_fit` is whether the job is the calibrated fit. A GPU gives it as a constant, so that each kernel holds
// only its own half of the code.
BL_FN Result follow_bead(Team* team, BeadState* state, bool by_fit) {
  team->left = -1;
  team->top = -1;
  if (team->bead.usable == 0) return lost_result();
  if (by_fit) return follow_by_fit(team, state);
  Result result = follow_by_profile(team, state);
  if (team->job.z_intervals == 0) result.status |= BL_NO_Z;
  return result;
}
