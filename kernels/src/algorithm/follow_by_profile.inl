// One bead through one frame by any method but the calibrated fit.
#if defined(BL_FOLLOW_BY_PROFILE_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FOLLOW_BY_PROFILE_INL
#undef BL_FOLLOW_BY_PROFILE_INL
#else
#define BL_FOLLOW_BY_PROFILE_INL
#endif

#include "algorithm/appearance.inl"
#include "algorithm/arms.inl"
#include "algorithm/centroid.inl"
#include "algorithm/model_fit.inl"
#include "algorithm/ring_z.inl"
#include "algorithm/symmetry.inl"

// x and y, looking at one place.
BL_FN Located locate(Team* team, BeadState* state, Place place) {
  if (fits_formula(team->job.method)) return locate_by_model(team, state, place.x, place.y);
  // Symmetry finds the bead and vouches for it. Its answer is where the other methods start.
  const int method = team->job.method;
  const Centre centre = symmetry_centre(team, place.x, place.y, method == BL_SYMMETRY ? 0.002f : 0.05f);
  const Result result = {centre.x, centre.y, 0.0f, centre.sigma_x, centre.sigma_y,
                         0.0f,     -1.0f,    0,    0.0f,           0.0f};
  Located located = located_at(result, centre.noise);
  located.centre = centre;
  if (!(clearly_symmetric(centre) && has_usual_strength(&state->history, centre))) {
    located.result = lost_result();
  } else if (method == BL_COM) {
    located = by_centre_of_mass(team, located);
  } else if (method != BL_SYMMETRY) {
    located = by_mirror(team, located);
  }
  return located;
}

// Only what passes for the bead is remembered, so nothing else can carry its region away.
BL_FN Result find_by_profile(Team* team, BeadState* state) {
  History* history = &state->history;
  const bool on_probation = history->probation > 0;
  Result poor = lost_result();
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Place last = {history->last.x, history->last.y};
    Located located = locate(team, state, attempt == 0 ? last : scout_place(team, history));
    Result result = located.result;
    if (result.status == BL_LOST || !within_reach(team, history, result.x, result.y)) continue;
    if (team->job.z_intervals > 0) result = located.result = with_z(team, history, &located);
    const bool known = located.centre.settled;
    if (!(fmax(result.sigma_x, result.sigma_y) < team->job.max_sigma_px)) result.status |= BL_POOR_FIT;
    // Only the first sight of it in a frame counts towards its probation.
    const bool passes = !(known && is_intruded(team, history, &located));
    if (poor.status == BL_LOST ? !passes_probation(history, passes) : !passes || on_probation)
      result.status |= BL_POOR_FIT;
    result = concluded(team, result);
    if ((result.status & BL_POOR_FIT) != 0) {
      if (poor.status != BL_LOST) continue;
      poor = result;
      if (known) grow_used_to(history, &located);
      continue;
    }
    history->last.x = result.x;
    history->last.y = result.y;
    if (known) learn_appearance(history, &located);
    history->misses = 0;
    result.status |= BL_MATCHED;
    return result;
  }
  history->misses = next_misses(history->misses);
  return poor;
}

// The team holds a region of this frame, or has left and top at -1.
BL_FN Result follow_by_profile(Team* team, BeadState* state) {
  if (team->bead.usable == 0 || team->lead->retired != 0) return lost_result();
  Result result = find_by_profile(team, state);
  if (team->job.z_intervals == 0) result.status |= BL_NO_Z;
  return result;
}

#endif
