// Finding and following the angle of a bead that has one.
#if defined(BL_FIT_ANGLE_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_ANGLE_INL
#undef BL_FIT_ANGLE_INL
#else
#define BL_FIT_ANGLE_INL
#endif

#include "algorithm/fit/refine.inl"

#define BL_WHOLE_TURN (4.0f * BL_QUARTER_TURN)
// The fit reaches the right angle from halfway between two of so many.
#define BL_SEARCHED_ANGLES 12
// The spin follows the magnets within a few frames, and adds little to a step that is only thermal.
#define BL_SPIN_RATE 0.25f

BL_FN float within_half_turn(float angle) {
  return angle - BL_WHOLE_TURN * (float)floor_int(angle / BL_WHOLE_TURN + 0.5f);
}

BL_FN float next_spin(const FitHistory* history, float before, float now) {
  if ((history->status & BL_VALID) == 0) return 0.0f;
  return between(history->spin, within_half_turn(now - before), BL_SPIN_RATE);
}

// From where the round image was found to the bead and its angle. A marker draws the centre of the rings
// towards itself, so each angle has its own place. The contrast is 0 if none fits.
BL_RARE_FN Estimate search_angle(Team* team, const FitHistory* history, Estimate round) {
  const RoundOffset offset = round_offset_at(team, round.z);
  Core best = {round, BL_LOST, BL_HUGE, 0.0f, false};
  best.estimate.contrast = 0.0f;
  clear_backdrop(team, 1);
  BL_NO_UNROLL
  for (int i = 0; i < BL_SEARCHED_ANGLES; ++i) {
    Estimate e = round;
    e.angle = BL_WHOLE_TURN * ((float)i / (float)BL_SEARCHED_ANGLES - 0.5f);
    e.x -= cos(e.angle) * offset.x - sin(e.angle) * offset.y;
    e.y -= sin(e.angle) * offset.x + cos(e.angle) * offset.y;
    keep_in_region(team, e.x, e.y);
    Brake brake = released_brake();
    const Core core = step_on_core(team, e, setting_of(team, history), &brake);
    if (core.status != BL_LOST && core.mismatch < best.mismatch) best = core;
  }
  return best.estimate;
}

#endif
