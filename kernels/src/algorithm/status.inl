// What all methods share in following a bead: where to look for a missing one, and the flags of a result.
#if defined(BL_STATUS_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_STATUS_INL
#undef BL_STATUS_INL
#else
#define BL_STATUS_INL
#endif

#include "algorithm/symmetry.inl"

// How far from home, or from where it was last, a missing bead is also sought, in regions.
#define BL_SCOUT_DISTANCE 0.4f
// With more of a region than this beyond the image, too much of the rings is missing to vouch for a position.
#define BL_MAX_OVERHANG 0.2f

// What a method other than the fit has found in x and y.
BL_STRUCT(Located) {
  Result result;
  float noise;         // a pixel's variance
  Centre centre;       // it has not settled if the method does not use it
  float mismatch;      // as in Traits
  bool at_new_height;  // whether its rings are unlike those of its recent frames
  int quadrants;       // how many radii of the quadrants around it the scratch memory holds
};

BL_FN Located located_at(Result result, float noise) {
  const Located located = {result, noise, no_centre(result.x, result.y), 0.0f, false, 0};
  return located;
}

BL_FN Result lost_result() {
  const Result result = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, -1.0f, BL_LOST, 0.0f, 0.0f};
  return result;
}

// Where else a missing bead is sought: in turn at home, and on a circle around home and around where it was
// last. One place a frame keeps the cost of a lost bead small.
BL_FN Place scout_place(const Team* team, const History* history) {
  const int turn = history->misses % BL_SCOUT_PLACES;
  const int direction = turn / 2;
  const bool from_home = turn % 2 == 1 || direction == 0;
  const float distance = direction == 0 ? 0.0f : BL_SCOUT_DISTANCE * (float)team->job.roi;
  const float angle = 0.78539816f * (float)direction;
  const Place place = {(from_home ? team->lead->home.x : history->last.x) + distance * cos(angle),
                       (from_home ? team->lead->home.y : history->last.y) + distance * sin(angle)};
  return place;
}

BL_FN bool within_reach(const Team* team, const History* history, float x, float y) {
  const float from_last = squared(x - history->last.x) + squared(y - history->last.y);
  const float from_home = squared(x - team->lead->home.x) + squared(y - team->lead->home.y);
  return fmin(from_last, from_home) < squared(fmin(history->traits.reach_px, team->lead->reach_px));
}

BL_FN int next_misses(int misses) {
  return misses % BL_SCOUT_PLACES + 1;
}

// What has failed to pass for the bead may pass by chance in one frame, but seldom in so many more.
#define BL_PROBATION_FRAMES 2

// Returns whether the bead is to be believed in this frame.
BL_FN bool passes_probation(History* history, bool passes) {
  const bool believed = passes && history->probation == 0;
  history->probation = passes ? max_int(history->probation - 1, 0) : BL_PROBATION_FRAMES;
  return believed;
}

// A bead may come to differ from its calibration, but only gradually. So a sudden mismatch is not this bead
// at this height. It is sudden when it is this many times the usual one, and this much more.
#define BL_MISMATCH_GROWTH 3.0f
#define BL_MISMATCH_JUMP 0.0005f

BL_FN bool is_sudden(const Team* team, const History* history, float mismatch) {
  const float usual = history->traits.mismatch;
  return team->bead.from_stack != 0 && usual > 0.0f &&
         mismatch > BL_MISMATCH_GROWTH * usual + BL_MISMATCH_JUMP;
}

// A bead right at an end of the range must not flicker in and out of it with the noise, so it gets three
// error bars and a quarter of an interval. One that lies against the `margin` of its table is always beyond.
BL_FN bool beyond_range(const Team* team, float z, float sigma_z, float margin) {
  return fmax(team->bead.z_low - z, z - team->bead.z_high) > fmin(0.25f + 3.0f * sigma_z, 0.9f * margin);
}

// Adds the flags that every method shares, and the verdict.
BL_FN Result concluded(Team* team, Result result) {
  if ((result.status & BL_LOST) != 0) return result;
  const float overhang = overhang_px(team, result.x, result.y);
  if ((result.status & ~BL_CROWDED) == 0 && overhang <= BL_MAX_OVERHANG * (float)team->job.roi)
    result.status |= BL_VALID;
  if (overhang > 0.5f) result.status |= BL_AT_EDGE;
  if (team_saturated(team)) result.status |= BL_SATURATED;
  return result;
}

#endif
