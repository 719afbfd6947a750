// A parametric model fitted to the region: a Gaussian spot by Poisson likelihood, or the user's formula by
// least squares. The unknowns are x, y and then the model's parameters.
#if defined(BL_MODEL_FIT_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_MODEL_FIT_INL
#undef BL_MODEL_FIT_INL
#else
#define BL_MODEL_FIT_INL
#endif

#include "algorithm/centroid.inl"
#include "algorithm/normal_equations.inl"
#include "algorithm/symmetry.inl"

#define BL_MODEL_PASSES 40

BL_STRUCT(Unknowns) {
  float values[BL_MAX_UNKNOWNS + 1];  // as long as the loops over them
};

BL_STRUCT(ModelStep) {
  Unknowns change;
  float chi2_fall;  // negative if there is no solution
  float inverse_xx, inverse_yy;
};

// Solves the normal equations, with their diagonal raised by the fraction `damping`.
BL_FN ModelStep model_step(NormalSums sums, int count, float damping) {
  BL_EACH_BELOW(i, count) sums.values[BL_PACKED(i, i)] *= 1.0f + damping;
  const bool definite = invert_normal_matrix(sums.values, count);
  ModelStep step = {{{0.0f}}, 0.0f, sums.values[BL_PACKED(0, 0)], sums.values[BL_PACKED(1, 1)]};
  step.chi2_fall =
      solve_normal_equations(sums.values, sums.values + BL_PACKED(count, 0), count, step.change.values);
  if (!(definite && step.chi2_fall < 1e37f)) step.chi2_fall = -1.0f;
  return step;
}

// Sets to[0] to the model's value and the rest to its slopes along dx, dy and each parameter.
BL_FN void gaussian_spot(const float* parameters, Lanes dx, Lanes dy, Lanes* to) {
  const float inverse_width = 1.0f / parameters[1];
  const Lanes scale = splat(-inverse_width * inverse_width);
  const Lanes exponent = splat(0.5f) * scale * mul_add(dx, dx, dy * dy);
  const Lanes shape = lanes_exp(lanes_max(exponent, splat(-20.0f)));
  const Lanes spot = splat(parameters[0]) * shape;
  to[0] = spot + splat(parameters[2]);
  to[1] = spot * scale * dx;
  to[2] = spot * scale * dy;
  to[3] = shape;
  to[4] = spot * exponent * splat(-2.0f * inverse_width);
  to[5] = splat(1.0f);
}

BL_FN NormalSums model_sums(Team* team, Unknowns u, int count, bool spot, float level) {
  const Window window = window_at(team, u.values[0], u.values[1], 0.0f);
  const int last = team->job.roi - 1;
  const int signal = BL_PACKED(count + 1, 0);
  Lanes lanes[BL_NORMAL_SUMS];
  BL_UNROLL
  for (int i = 0; i < BL_NORMAL_SUMS; ++i) lanes[i] = splat(0.0f);
  BL_EACH_ROW(y, 0, last) {
    BL_EACH_COLUMN(x, 0, last) {
      const Mask inside = counted_from((float)x) < splat((float)team->job.roi);
      const Lanes dx = counted_from((float)x - window.x);
      const Lanes dy = splat((float)y - window.y);
      Lanes model[BL_MAX_UNKNOWNS + 2];
      Lanes weight = splat(1.0f);
      if (spot) {
        gaussian_spot(u.values + 2, dx, dy, model);
        // With these weights the step is Fisher's for Poisson counts. The floor serves a dark background.
        weight = weight / lanes_max(model[0], splat(1e-3f * fabs(u.values[2])));
      } else {
        team_formula(team, u.values + 2, dx, dy, model);
      }
      // Moving the bead is moving the pixel the other way.
      model[1] = splat(0.0f) - model[1];
      model[2] = splat(0.0f) - model[2];
      model[count + 1] = team_pixels(team, x, y) - model[0];
      BL_EACH_BELOW(i, count + 1) model[i + 1] = keep_if(inside, model[i + 1]);
      weight = keep_if(inside, weight);
      add_to_normal(lanes, model + 1, count, weight);
      const Lanes height = keep_if(inside, model[0] - splat(level));
      lanes[signal] = lanes[signal] + weight;
      lanes[signal + 1] = mul_add(weight, height, lanes[signal + 1]);
      lanes[signal + 2] = mul_add(weight * height, height, lanes[signal + 2]);
    }
  }
  return total_sums(team, lanes, signal + 3);
}

// The share of a step that keeps it where the model is near enough to linear.
BL_FN float model_step_share(const Team* team, Unknowns u, Unknowns change, bool spot) {
  const float distance = sqrt(squared(change.values[0]) + squared(change.values[1]));
  if (!spot) return 1.0f / fmax(4.0f * distance / region_middle(team), 1.0f);
  const float relative =
      fmax(fabs(change.values[2] / u.values[2]), fmax(distance, fabs(change.values[3])) / u.values[3]);
  return 1.0f / fmax(2.0f * relative, 1.0f);
}

// Where to start without a previous frame. False when nothing stands out.
BL_FN bool model_start(Team* team, float x, float y, bool spot, Unknowns* u, float* level) {
  const Centre centre = symmetry_centre(team, x, y, 0.2f);
  const bool rings = clearly_symmetric(centre);
  Centroid centroid = centroid_around(team, rings ? centre.x : x, rings ? centre.y : y, 3.0f);
  if (!rings) centroid = centroid_around(team, centroid.x, centroid.y, 3.0f);
  if (centroid.area == 0.0f && rings) centroid = centroid_around(team, centre.x, centre.y, 1.0f);
  u->values[0] = rings ? centre.x : centroid.x;
  u->values[1] = rings ? centre.y : centroid.y;
  BL_UNROLL
  for (int i = 0; i < BL_MAX_PARAMETERS; ++i) u->values[2 + i] = team->job.start[i];
  *level = centroid.mean;
  if (spot) {
    u->values[2] = 1.4f * centroid.peak;
    u->values[3] = fmax(0.45f * sqrt(centroid.area), 1.0f);
    u->values[4] = centroid.mean;
  }
  return centroid.area > 0.0f && (centroid.peak > 0.0f || !spot);
}

// Levenberg-Marquardt. A spot takes every step, since its weights change and its sums do not compare.
BL_FN Located fit_model(Team* team, Unknowns* u, int count, bool spot, float level) {
  Located located = located_at(lost_result(), 0.0f);
  const float dof = (float)(team->job.roi * team->job.roi - count);
  const int residual = BL_PACKED(count, count);
  centre_region(team, u->values[0], u->values[1]);
  Unknowns trial = *u;
  NormalSums sums;
  float damping = 0.0f;
  for (int pass = 0; pass < BL_MODEL_PASSES; ++pass) {
    const int left = team->left;
    const int top = team->top;
    keep_in_region(team, trial.values[0], trial.values[1]);
    const bool comparable = pass > 0 && !spot && left == team->left && top == team->top;
    const NormalSums tried = model_sums(team, trial, count, spot, level);
    if (!comparable || tried.values[residual] <= 1.00001f * sums.values[residual]) {
      *u = trial;
      sums = tried;
      damping = damping > 2e-3f ? 0.1f * damping : 0.0f;
    } else {
      damping = fmax(10.0f * damping, 1e-2f);
    }
    const ModelStep step = model_step(sums, count, damping);
    if (step.chi2_fall < 0.0f) {
      if (spot || damping > 1e3f) break;
      damping = fmax(100.0f * damping, 1.0f);
      continue;
    }
    const float share = model_step_share(team, *u, step.change, spot);
    trial = *u;
    BL_EACH_BELOW(i, count) trial.values[i] += share * step.change.values[i];
    if (spot && !(trial.values[3] > 0.4f && trial.values[3] < region_middle(team))) break;
    if (!(off_centre_px(team, trial.values[0], trial.values[1]) < region_middle(team))) break;

    const float weights = sums.values[residual + 1];
    const float signal = sums.values[residual + 3] - squared(sums.values[residual + 2]) / weights;
    const float variance = fmax(sums.values[residual] - step.chi2_fall, 1e-8f * signal) / dof;
    if (damping > 0.0f || step.chi2_fall > 0.01f * variance + 1e-10f * signal) continue;
    *u = trial;
    // Ten standard deviations, because the model is free to settle on any lump of noise.
    if (signal > 100.0f * clumping(team) * variance) {
      const Result result = {u->values[0],
                             u->values[1],
                             0.0f,
                             sqrt(variance * step.inverse_xx),
                             sqrt(variance * step.inverse_yy),
                             0.0f,
                             -1.0f,
                             0,
                             0.0f,
                             0.0f};
      located.result = result;
      located.noise = variance * dof / weights;
    }
    break;
  }
  return located;
}

BL_FN Located locate_with(Team* team, BeadState* state, float x, float y, int count, bool spot) {
  Located located = located_at(lost_result(), 0.0f);
  Unknowns u = {{0.0f}};
  float level = state->history.last.level;
  const bool followed =
      state->history.misses == 0 && x == state->history.last.x && y == state->history.last.y;
  for (int afresh = followed ? 0 : 1; afresh < 2 && located.result.status == BL_LOST; ++afresh) {
    u.values[0] = x;
    u.values[1] = y;
    BL_UNROLL
    for (int i = 0; i < BL_MAX_PARAMETERS; ++i) u.values[2 + i] = state->parameters[i];
    if (afresh == 1 && !model_start(team, x, y, spot, &u, &level)) break;
    located = fit_model(team, &u, count, spot, level);
  }
  if (located.result.status == BL_LOST) return located;
  state->history.last.level = level;
  BL_UNROLL
  for (int i = 0; i < BL_MAX_PARAMETERS; ++i) state->parameters[i] = u.values[2 + i];
  return located;
}

BL_FN Located locate_by_model(Team* team, BeadState* state, float x, float y) {
  if (BL_HAS_FORMULA(team)) return locate_with(team, state, x, y, 2 + team->job.parameters, false);
  return locate_with(team, state, x, y, 5, true);
}

#endif
