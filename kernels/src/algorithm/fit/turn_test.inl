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
// The samples lie in the order of their angles, so a turn is a shift. The first 16 are repeated at the end,
// for a vector that runs past it.
#define BL_SHAPE_SAMPLES (BL_RING_SAMPLES * BL_RING_RADII)
#define BL_SHAPE_PITCH (BL_SHAPE_SAMPLES + 16)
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
  team->work += 2.0f * BL_RINGS_WORK / (float)(team->job.roi * team->job.roi);
  BL_NO_UNROLL
  for (int round = 0; round < 2; ++round) {
    const Template image = round == 0 ? team->bead.fit.own.image : team->bead.fit.round.image;
    const View view = view_of(team, image, e.x, e.y, e.z, e.blur);
    team_sync(team);
    BL_EACH_BY_MEMBER(i, BL_SHAPE_PITCH) {
      const float residual = sampled_residual(team, image, &view, e, setting, i % BL_RING_RADII,
                                              i / BL_RING_RADII % BL_RING_SAMPLES);
      team->scratch[round * BL_SHAPE_PITCH + i] = round == 0 ? residual : residual - team->scratch[i];
    }
  }
  team_sync(team);
}

// The most energy of the residuals that a turn of the shape explains. It tries a quadrant's turns at once.
BL_FN float explained_by_turn(const Team* team, const BL_SCRATCH float* residuals,
                              const BL_SCRATCH float* shape) {
  float most = 0.0f;
  BL_NO_UNROLL
  for (int first = 0; first < BL_RING_SAMPLES; first += BL_RING_ANGLES) {
    // For each turn, the product of its change with the residuals, and the change's energy.
    Lanes lanes[2 * BL_RING_ANGLES];
    BL_UNROLL
    for (int k = 0; k < 2 * BL_RING_ANGLES; ++k) lanes[k] = splat(0.0f);
    BL_NO_UNROLL
    BL_EACH_ITEM(i, BL_SHAPE_SAMPLES) {
      BL_UNROLL
      for (int k = 0; k < BL_RING_ANGLES; ++k) {
        const int before = i - (first + k) * BL_RING_RADII;
        const Lanes change =
            load_lanes(shape + (before < 0 ? before + BL_SHAPE_SAMPLES : before)) - load_lanes(shape + i);
        lanes[2 * k] = mul_add(change, load_lanes(residuals + i), lanes[2 * k]);
        lanes[2 * k + 1] = mul_add(change, change, lanes[2 * k + 1]);
      }
    }
    float sums[2 * BL_RING_ANGLES];
    team_totals(team, lanes, 2 * BL_RING_ANGLES, sums);
    BL_UNROLL
    for (int k = 0; k < BL_RING_ANGLES; ++k) {
      if (sums[2 * k] > 0.0f) most = fmax(most, squared(sums[2 * k]) / sums[2 * k + 1]);
    }
  }
  return most;
}

BL_FN float energy_of_samples(const Team* team, const BL_SCRATCH float* samples) {
  Lanes lanes = splat(0.0f);
  BL_NO_UNROLL
  BL_EACH_ITEM(i, BL_SHAPE_SAMPLES) lanes = mul_add(load_lanes(samples + i), load_lanes(samples + i), lanes);
  float energy = 0.0f;
  team_totals(team, &lanes, 1, &energy);
  return energy;
}

// The region and the backdrop must be as the fit left them.
BL_RARE_FN bool has_turned(Team* team, const FitHistory* history, Estimate e) {
  const bool was_turned = team->by_rings;
  // The two images are compared with the same weights.
  team->by_rings = true;
  sample_shape(team, e, setting_among_neighbours(team, history));
  team->by_rings = was_turned;
  const BL_SCRATCH float* residuals = team->scratch;
  const BL_SCRATCH float* shape = team->scratch + BL_SHAPE_PITCH;
  const float most = explained_by_turn(team, residuals, shape);
  const float shape_energy = energy_of_samples(team, shape);
  const float noise = expected_noise(team, e);
  const float excess = energy_of_samples(team, residuals) - noise * (float)BL_SHAPE_SAMPLES;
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
