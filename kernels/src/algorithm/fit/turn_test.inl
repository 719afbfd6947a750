// Whether a bead without an angle has turned since its stack. Its learnt image then no longer fits, but its
// round image does, and gives the same z at every angle.
#if defined(BL_FIT_TURN_TEST_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_TURN_TEST_INL
#undef BL_FIT_TURN_TEST_INL
#else
#define BL_FIT_TURN_TEST_INL
#endif

#include "algorithm/fit/rings.inl"

#define BL_RING_SAMPLES (4 * BL_RING_ANGLES)
// A bead has turned when turning what is not round explains this chi2 of the samples, which noise does once
// in ten thousand tests, and this share of all that is beyond noise. The share is small since the optics'
// part does not turn, but blotches and fringes give less. Half as much keeps a bead turned.
#define BL_TURN_CHI2 20.0f
#define BL_TURN_SHARE 0.12f
// In bright light a flaw of the calibration can pass for a tiny turn. So a turn must also explain this share
// of what is not round, which takes about two degrees.
#define BL_MIN_TURN_SHARE 1e-3f
// A turned bead is tested in one frame of so many, to see whether it has come back.
#define BL_TURN_TEST_PERIOD 16
// The usual misfit scatters by this share of what a single frame's does.
#define BL_USUAL_SCATTER 0.3f
// A misfit that passed the test is forgotten at this rate, and at once if it is this many times the usual
// one.
#define BL_TESTED_MISFIT_RATE (1.0f / 1024)
#define BL_MAX_TESTED_MISFIT 2.0f
// A round image's misfit hardly changes as the bead turns. A rise by this share of the way to a suspicious
// one is worth a look at the rings.
#define BL_TURNED_RISE 0.25f

BL_FN bool may_fit_rings(const Team* team) {
  return team->bead.fit.round.image.intervals > 0 && !has_angle(team);
}

// A turn can only add to the residual of the learnt image. So a test is due when the misfit is higher than
// any that passed lately.
BL_FN bool is_due_for_turn_test(const Team* team, const FitHistory* history, Fit fit) {
  if (!may_fit_rings(team) || is_lost(fit) || fit.variance == 0.0f) return false;
  if ((history->status & BL_VALID) == 0) return team->by_rings || fit.result.misfit > 1.0f + fit.misfit_noise;
  if (team->by_rings) {
    return history->valid_frames % BL_TURN_TEST_PERIOD == 0 ||
           fit.result.misfit >
               history->tested_misfit + BL_TURNED_RISE * (fit.misfit_margin + fit.misfit_noise);
  }
  return fit.result.misfit > history->tested_misfit + fit.misfit_noise ||
         history->usual_misfit > history->tested_misfit + BL_USUAL_SCATTER * fit.misfit_noise;
}

BL_FN float faded_tested_misfit(const FitHistory* history) {
  const float usual = fmax(history->usual_misfit, 1.0f);
  return fmin(between(history->tested_misfit, usual, BL_TESTED_MISFIT_RATE), BL_MAX_TESTED_MISFIT * usual);
}

// Samples what the learnt image leaves, and after that what it has beyond the round one.
BL_FN void sample_shape(Team* team, Estimate e, Setting setting) {
  const int count = BL_RING_RADII * BL_RING_SAMPLES;
  team->work += 2.0f * BL_RINGS_WORK / (float)(team->job.roi * team->job.roi);
  BL_NO_UNROLL
  for (int round = 0; round < 2; ++round) {
    const Template image = round == 0 ? team->bead.fit.own.image : team->bead.fit.round.image;
    const View view = view_of(team, image, e.x, e.y, e.z, e.blur);
    team_sync(team);
    BL_EACH_BY_MEMBER(i, count) {
      const float residual =
          sampled_residual(team, image, &view, e, setting, i / BL_RING_SAMPLES, i % BL_RING_SAMPLES);
      team->scratch[round * count + i] = round == 0 ? residual : residual - team->scratch[i];
    }
  }
  team_sync(team);
}

// The region and the backdrop must be as the fit left them.
BL_RARE_FN bool has_turned(Team* team, const FitHistory* history, Estimate e) {
  const int count = BL_RING_RADII * BL_RING_SAMPLES;
  const bool was_turned = team->by_rings;
  // The two images are compared with the same weights.
  team->by_rings = true;
  sample_shape(team, e, setting_among_neighbours(team, history));
  team->by_rings = was_turned;
  const BL_SCRATCH float* shape = team->scratch + count;
  BL_SCRATCH float* explained = team->scratch + 2 * count;
  // Each step of the angle gives the energy that it explains, and no step the energy that there is.
  BL_EACH_BY_MEMBER(step, BL_RING_SAMPLES) {
    float product = 0.0f;
    float energy = 1e-30f;
    BL_NO_UNROLL
    for (int i = 0; i < count; ++i) {
      const int before = i % BL_RING_SAMPLES < step ? i - step + BL_RING_SAMPLES : i - step;
      const float change = step == 0 ? team->scratch[i] : shape[before] - shape[i];
      product += change * team->scratch[i];
      energy += change * change;
    }
    explained[step] = squared(fmax(product, 0.0f)) / energy;
  }
  team_sync(team);
  float most = 0.0f;
  BL_NO_UNROLL
  for (int step = 1; step < BL_RING_SAMPLES; ++step) most = fmax(most, explained[step]);
  float shape_energy = 0.0f;
  BL_NO_UNROLL
  for (int i = 0; i < count; ++i) shape_energy += squared(shape[i]);
  const float noise = expected_noise(team, e);
  const float excess = explained[0] - noise * (float)count;
  team_sync(team);
  const float needed = fmax(BL_TURN_CHI2 * clumping(team) * noise, BL_TURN_SHARE * excess);
  return (was_turned ? 2.0f : 1.0f) * most > fmax(needed, BL_MIN_TURN_SHARE * shape_energy);
}

// Puts a result from the round image on the scale of the learnt one. What is not round was most of its
// residual, but moves only x and y.
BL_FN Result as_of_learnt_image(const Team* team, Fit fit) {
  const RoundOffset offset = round_offset_at(team, fit.estimate.z);
  const float noise_share =
      sqrt(fmin(BL_NOISE_MARGIN * expected_noise(team, fit.estimate) / fit.variance, 1.0f));
  Result result = fit.result;
  result.x -= offset.x;
  result.y -= offset.y;
  result.z -= offset.z;
  result.sigma_x = sqrt(squared(result.sigma_x) + squared(offset.sigma));
  result.sigma_y = sqrt(squared(result.sigma_y) + squared(offset.sigma));
  result.sigma_z *= noise_share;
  return result;
}

#endif
