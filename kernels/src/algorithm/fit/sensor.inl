// Learning the sensor. What stays in the same pixels of the residual while the bead moves is a fixed pattern:
// dust, blotches and uneven gain. Each bead keeps a map of the gains around it.
#if defined(BL_FIT_SENSOR_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_SENSOR_INL
#undef BL_FIT_SENSOR_INL
#else
#define BL_FIT_SENSOR_INL
#endif

#include "algorithm/fit/verdict.inl"

// The calibration's map counts as this many frames. Fewer would let one frame's noise into the next position.
#define BL_STACK_LESSONS 16.0f
// The map is the mean of no more frames than this, so that it follows dust that comes and goes.
#define BL_MAX_LESSONS 256.0f
// The first valid frames all teach the map, and then one in so many does.
#define BL_EAGER_FRAMES 64
#define BL_LESSON_PERIOD 16
// Lessons add noise, so they count fully only while the misfit is this far above 1, and for no less than this
// share. In frames that are far quieter than the stack, the residual is the template's own noise.
#define BL_URGENT_EXCESS 0.04f
#define BL_MIN_URGENCY 0.3f
#define BL_MIN_TEACHING_MISFIT 0.25f
// A lesson cannot move a bead that stands still, but for rounding. So that this does not add up over the
// hours, the map leaks back to the calibration's, at this share of the rate at which it learns.
#define BL_GAINS_LEAK (1.0f / 16)
// No residual teaches more than this many standard deviations, so that passing debris leaves no trace.
#define BL_MAX_LESSON_SIGMAS 4.0f
#define BL_MIN_GAIN 0.02f
#define BL_MAX_GAIN 4.0f

// Where the region lies in a map that has moved by `shift` from being centred on the bead's home.
BL_FN int gains_offset(const Team* team, int start, int home, int shift) {
  return start - home - shift + team->job.fit.gains_side / 2;
}

BL_FN bool map_holds_region(const Team* team, int left, int top) {
  return min_int(left, top) >= 0 && max_int(left, top) + team->job.roi <= team->job.fit.gains_side;
}

BL_FN const BL_GLOBAL short* stack_gains_of(const Team* team) {
  return (const BL_GLOBAL short*)(team->table + team->bead.fit.stack_gains);
}

BL_FN Lanes stack_gains_at(const BL_GLOBAL short* from) {
  return mul_add(load_shorts(from), splat(BL_GAIN_UNIT), splat(1.0f));
}

BL_FN void start_gains(Team* team) {
  const FitLayout layout = team->job.fit;
  BL_EACH_ITEM(i, ones_at(layout)) store_global(team->memory + i, stack_gains_at(stack_gains_of(team) + i));
  BL_EACH_ITEM(i, layout.pitch + layout.map_length)
  store_global(team->memory + ones_at(layout) + i, splat(1.0f));
}

// The setting of the region that is loaded, with no other bead in it.
BL_FN Setting setting_of(const Team* team, const FitHistory* history) {
  const int side = team->job.fit.gains_side;
  const int left = gains_offset(team, team->left, team->bead.home_x, history->gains_x);
  const int top = gains_offset(team, team->top, team->bead.home_y, history->gains_y);
  const bool known = map_holds_region(team, left, top);
  const Setting setting = {team->memory + (known ? top * side + left : ones_at(team->job.fit)),
                           known ? side : 0, 0, history->weighted != 0};
  return setting;
}

// The same with its neighbours, if it has any, in the backdrop.
BL_FN Setting setting_among_neighbours(const Team* team, const FitHistory* history) {
  Setting setting = setting_of(team, history);
  setting.backdrop_pitch = team->bead.fit.neighbours > 0 ? team->job.fit.pitch : 0;
  return setting;
}

// Moves each line of the map along itself. Each member takes whole lines, so none reads what another writes.
BL_FN void slide_lines(Team* team, int shift, int along, int across) {
  const int side = team->job.fit.gains_side;
  team_sync(team);
  BL_EACH_BY_MEMBER(line, side) {
    BL_GLOBAL float* values = team->memory + line * across;
    for (int step = 0; step < side; ++step) {
      const int to = shift > 0 ? step : side - 1 - step;
      const int from = to + shift;
      values[to * along] = from >= 0 && from < side ? values[from * along] : 1.0f;
    }
  }
}

// After drift, moves the map just far enough to hold the region with some room to spare.
BL_RARE_FN void move_gains_to_region(Team* team, FitHistory* history) {
  const int side = team->job.fit.gains_side;
  const int room = side - team->job.roi;
  const int left = gains_offset(team, team->left, team->bead.home_x, history->gains_x);
  const int top = gains_offset(team, team->top, team->bead.home_y, history->gains_y);
  const int right = left - clamp_int(left, room / 8, room - room / 8);
  const int down = top - clamp_int(top, room / 8, room - room / 8);
  if (right != 0) slide_lines(team, right, 1, side);
  if (down != 0) slide_lines(team, down, side, 1);
  history->gains_x += right;
  history->gains_y += down;
}

// How much of this frame's residual goes into the map; 0 if none does.
BL_FN float learning_rate(const FitHistory* history, float misfit) {
  if (misfit < BL_MIN_TEACHING_MISFIT) return 0.0f;
  const int later = history->valid_frames - BL_EAGER_FRAMES;
  if (later > 0 && later % BL_LESSON_PERIOD != 0) return 0.0f;
  const int lessons = later > 0 ? BL_EAGER_FRAMES + later / BL_LESSON_PERIOD : history->valid_frames;
  const float urgency = clamped((misfit - 1.0f) / BL_URGENT_EXCESS, BL_MIN_URGENCY, 1.0f);
  return urgency / fmin(BL_STACK_LESSONS + (float)lessons, BL_MAX_LESSONS);
}

// Learns from the residual of the final estimate. That has no part which a move of the bead would explain, so
// the lesson changes the position only as the bead moves on. The backdrop must be as the fit left it.
BL_RARE_FN void learn_gains(Team* team, FitHistory* history, Estimate e, float rate) {
  if (setting_of(team, history).gains_pitch == 0) move_gains_to_region(team, history);
  const Template own = team->bead.fit.own.image;
  FitPass pass = {own_view(team, e),       {0, 0, 0, 0}, setting_among_neighbours(team, history), e, own.unit,
                  expected_noise(team, e), 0.0f};
  pass.box = covered_box(team, own.support, &pass.view);
  const int side = team->job.fit.gains_side;
  const int left = gains_offset(team, team->left, team->bead.home_x, 0);
  const int top = gains_offset(team, team->top, team->bead.home_y, 0);
  const bool in_stack = map_holds_region(team, left, top);
  BL_GLOBAL float* gains = team->memory + (top - history->gains_y) * side + left - history->gains_x;
  const Lanes limit = splat(BL_MAX_LESSON_SIGMAS * sqrt(pass.variance));
  team_blend(team, &pass.view, pass.box, BL_VALUE);
  BL_EACH_STRIP(strip, pass.box) {
    Walker walker = start_walk(team, &pass.view, pass.box, strip, BL_VALUE);
    Cursor cursor = cursor_at(team, &pass, strip);
    for (int y = strip.top; y <= strip.bottom; ++y) {
      const Comparison seen = compare_next(&cursor, next_sample(&pass.view, &walker, BL_VALUE).value);
      const Lanes residual = lanes_max(lanes_min(seen.residual, limit), splat(0.0f) - limit);
      const Lanes lesson =
          keep_if(seen.pixel < splat(team->job.full_scale), residual * rough_reciprocal(seen.light * seen.p));
      BL_GLOBAL float* to = gains + y * side + strip.x;
      const Lanes gain = load_global(to);
      const Lanes at_first =
          in_stack ? stack_gains_at(stack_gains_of(team) + (top + y) * side + left + strip.x) : splat(1.0f);
      const Lanes change = mul_add(splat(BL_GAINS_LEAK), at_first - gain, lesson);
      const Lanes learnt =
          gain + keep_if(splat(0.0f) < known_pixels(team, &pass, strip, y), splat(rate) * change);
      store_global(to, lanes_min(lanes_max(learnt, splat(BL_MIN_GAIN)), splat(BL_MAX_GAIN)));
    }
  }
}

#endif
