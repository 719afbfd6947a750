// The robust weights. A block of pixels counts for less the further its residual is above what was expected.
#if defined(BL_FIT_WEIGHTS_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_WEIGHTS_INL
#undef BL_FIT_WEIGHTS_INL
#else
#define BL_FIT_WEIGHTS_INL
#endif

#include "algorithm/fit/pass.inl"

// The mean of what 16 squares of unit noise leave without their largest. That one is dropped, so that a hot
// pixel costs only itself.
#define BL_BLOCK_CHI2 11.45f
// Noise alone seldom gives a block and those around it a larger excess.
#define BL_CHANCE_EXCESS 0.4f
// An intruder's fringes do this much more harm than noise of their size, because they add up in phase.
#define BL_EXCESS_HARM 2.5f
// Weights have changed when the sum of their squared changes is above what noise gives: this much for any
// region, for each block, and for each block of a weight of a half, where they are the most restless.
#define BL_CHANGE_OF_REGION 1.0f
#define BL_CHANGE_OF_BLOCK 0.004f
#define BL_CHANGE_OF_HALF_WEIGHT 0.06f
// A change of less than this many times that can wait for the next frame.
#define BL_URGENT_CHANGE 4.0f

BL_FN BL_SCRATCH float* excesses_of(const Team* team) {
  return team->scratch + excesses_at(team->job.fit);
}

// For a pass that will leave out some of the blocks' columns.
BL_FN void clear_block_sums(Team* team) {
  team_sync(team);
  BL_EACH_ITEM(i, excesses_at(team->job.fit)) store_lanes(team->scratch + i, splat(0.0f));
}

BL_FN const BL_GLOBAL float* block_energies_at(const Team* team, float z) {
  const OwnImage own = own_image(team);
  const int knot = (int)clamped(z * own.image.knots_per_z + 0.5f, 0.0f, (float)own.image.intervals);
  return team->table + own.block_energies + knot * team->job.fit.map_length;
}

// How far each block's variance is above the expected one, as a multiple of that. A model errs most where the
// rings are strong, so each block is also allowed `share` of its rings' energy.
BL_FN void find_excesses(Team* team, const BL_GLOBAL float* energies, float variance, float share) {
  const FitLayout layout = team->job.fit;
  const Lanes scale = splat(1.0f / sqrt(team->job.grain));
  team_sync(team);
  BL_EACH_ITEM(i, layout.map_length) {
    const Lanes energy = load_global(energies + i);
    const Lanes chi2 = block_sums(team->scratch + BL_BLOCK_PX * i) -
                       block_maxima(team->scratch + peaks_at(layout) + BL_BLOCK_PX * i);
    const Lanes expected = mul_add(energy, splat(share), splat(BL_BLOCK_CHI2 * variance));
    store_lanes(excesses_of(team) + i,
                keep_if(splat(0.0f) <= energy, scale * (chi2 * rough_reciprocal(expected) - splat(1.0f))));
  }
  team_sync(team);
}

BL_FN Lanes smoothed_row(const BL_SCRATCH float* middle) {
  return mul_add(splat(3.0f), load_lanes(middle), load_lanes(middle - 1) + load_lanes(middle + 1));
}

// Works out the weights that the last pass's residual asks for, and takes them if they differ from those in
// use by more than noise explains. Returns whether the pass must be made again with them. The arguments are
// as for find_excesses().
BL_FN bool renew_weights(Team* team, Setting* setting, float z, float variance, float share) {
  const FitLayout layout = team->job.fit;
  const BL_GLOBAL float* energies = block_energies_at(team, z);
  find_excesses(team, energies, variance, share);
  const int first = block_index(layout, 0, 0);
  const int count = block_index(layout, layout.blocks, layout.blocks - 1) - first;
  BL_GLOBAL float* in_use = team->memory + weights_at(layout) + first;
  BL_SCRATCH float* wanted = team->scratch + new_weights_at(layout) + first;
  // The squared distances from the weights in use and from 1, and how restless the new ones are.
  Lanes lanes[3] = {splat(0.0f), splat(0.0f), splat(0.0f)};
  BL_EACH_ITEM(i, count) {
    const BL_SCRATCH float* middle = excesses_of(team) + first + i;
    const Lanes excess = splat(1.0f / 25) * mul_add(splat(3.0f), smoothed_row(middle),
                                                    smoothed_row(middle - layout.map_pitch) +
                                                        smoothed_row(middle + layout.map_pitch));
    const Lanes weight =
        splat(1.0f) /
        mul_add(splat(BL_EXCESS_HARM), lanes_max(excess - splat(BL_CHANCE_EXCESS), splat(0.0f)), splat(1.0f));
    const Mask is_block = splat(0.0f) <= load_global(energies + first + i);
    const Lanes loss = keep_if(is_block, splat(1.0f) - weight);
    const Lanes change = setting->weighted ? keep_if(is_block, weight - load_global(in_use + i)) : loss;
    lanes[0] = mul_add(change, change, lanes[0]);
    lanes[1] = mul_add(loss, loss, lanes[1]);
    lanes[2] = mul_add(loss, weight, lanes[2]);
    store_lanes(wanted + i, weight);
  }
  float totals[3];
  team_totals(team, lanes, 3, totals);
  const float noise = BL_CHANGE_OF_REGION + BL_CHANGE_OF_BLOCK * (float)(layout.blocks * layout.blocks);
  const float chance = noise + (setting->weighted ? 4.0f * BL_CHANGE_OF_HALF_WEIGHT * totals[2] : 0.0f);
  // Weights that have faded into the noise are dropped, which brings back the quicker pass.
  if (totals[1] <= noise) {
    setting->weighted = false;
  } else if (totals[0] > chance) {
    setting->weighted = true;
    BL_EACH_ITEM(i, count) store_global(in_use + i, load_lanes(wanted + i));
  }
  return totals[0] > BL_URGENT_CHANGE * chance;
}

#endif
