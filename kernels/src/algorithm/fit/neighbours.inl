// Subtracting the neighbours that the calibration saw. Each is fitted to its fringes in the bead's own
// region, so it makes no difference whether it is tracked, and no other pixels are read.
#if defined(BL_FIT_NEIGHBOURS_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_FIT_NEIGHBOURS_INL
#undef BL_FIT_NEIGHBOURS_INL
#else
#define BL_FIT_NEIGHBOURS_INL
#endif

#include "algorithm/fit/solver.inl"
#include "algorithm/fit/verdict.inl"

#define BL_NEIGHBOUR_PASSES 5
// A step that takes away less than this share of the noise's chi2 leaves too little to matter.
#define BL_NEIGHBOUR_SETTLED 1.0f
// Rings that are out of place look weak, so the amplitude is kept while a move changes the image by more.
#define BL_NEIGHBOUR_FAR 0.02f
// It fits well when it leaves less than this share of its energy, beyond the noise.
#define BL_NEIGHBOUR_MISMATCH 0.25f
// A neighbour that fits badly is also tried from another start: in each of so many frames, and then once in
// so many.
#define BL_NEIGHBOUR_RETRIES 16
#define BL_NEIGHBOUR_RETRY_PERIOD 8
// A tethered bead is best predicted by a place between its last and its mean, which forgets at this rate.
#define BL_NEIGHBOUR_MEMORY 0.6f
#define BL_NEIGHBOUR_MEAN_RATE 0.1f
// A neighbour is there while it has this much of its amplitude. More than the maximum is something else.
#define BL_NEIGHBOUR_PRESENT 0.5f
#define BL_NEIGHBOUR_MAX_AMPLITUDE 1.5f
// Multiples of the golden ratio spread evenly over a range, however many are taken.
#define BL_GOLDEN_SHARE 0.618034f

// Why neighbours are fitted: for the first time in a frame, again in that frame, or in a stack, where only x
// and y are free.
#define BL_FOLLOWING 0
#define BL_POLISHING 1
#define BL_CALIBRATING 2

BL_FN BL_GLOBAL Neighbour* neighbours_of(const Team* team) {
  return (BL_GLOBAL Neighbour*)(team->memory + neighbours_at(team->job.fit));
}

BL_FN Template neighbour_template(const Team* team, int index) {
  return ((const BL_GLOBAL Template*)(team->table + team->bead.fit.neighbour_templates))[index];
}

BL_FN void start_neighbours(Team* team) {
  const FitBead* bead = &team->bead.fit;
  const Neighbour first = {bead->x, bead->y, 0.5f * (float)team->job.z_intervals, 1.0f, bead->x, bead->y,
                           1.0f,    0.0f};
  BL_EACH_BY_MEMBER(i, bead->neighbours) neighbours_of(team)[i] = first;
}

BL_STRUCT(NeighbourFit) {
  Neighbour neighbour;
  float mismatch;  // what it left beyond the noise, as a share of its energy
};

// The nearest minimum to `start`, against a backdrop that holds the bead.
BL_FN NeighbourFit fit_neighbour(Team* team, Template image, Neighbour start, Estimate e, Setting setting,
                                 int purpose) {
  const bool calibrating = purpose == BL_CALIBRATING;
  NeighbourFit fit = {start, BL_HUGE};
  Neighbour* n = &fit.neighbour;
  const float variance = BL_NOISE_MARGIN * expected_noise(team, e);
  BL_NO_UNROLL
  for (int count = 0; count < BL_NEIGHBOUR_PASSES; ++count) {
    const Guide guide = guide_at(team, image, image.guides, n->z);
    FitPass pass = {view_of(team, image, n->x, n->y, n->z, 0.0f),
                    {0, 0, 0, 0},
                    setting,
                    e,
                    n->amplitude * image.unit,
                    variance,
                    2.0f * guide.peak * e.contrast + sqrt(BL_OUTLIER_CHI2 * variance)};
    pass.box = covered_box(team, image.fitted, &pass.view);
    if (pixels_in(pass.box) == 0.0f) break;
    const PassSums sums = unweighted_sums(team, &pass, image, BL_CORE_PASS, false);
    Step step = solve(&guide, &sums, BL_CORE_UNKNOWNS);
    if (!(step.chi2_fall < BL_HUGE)) break;
    fit.mismatch = (step.chi2 - variance * sums.pixels) / (guide.energy * squared(e.contrast));
    const float contrast = e.contrast * fmax(n->amplitude, BL_NEIGHBOUR_PRESENT);
    const float knot = 1.0f / image.knots_per_z;
    const float z =
        calibrating ? n->z : within_table(team, n->z + clamped(step.change[BL_Z] / contrast, -knot, knot));
    hold(&step, &guide, BL_Z, (z - n->z) * contrast, BL_CORE_UNKNOWNS);
    // The level is the bead's to settle, so its part of the step does not count.
    const float fall = step.chi2_fall - squared(sums.values[BL_GRADIENT(BL_LEVEL)]) / sums.pixels;
    // x, y and z can undo each other in a few arcs of a ring, so the move's size is taken from chi2.
    const float weakening = step.change[BL_CONTRAST] / e.contrast;
    const float image_change = fall / (guide.energy * squared(e.contrast)) - squared(weakening);
    const float share = trusted_share(image_change) / contrast;
    n->x += share * step.change[BL_X];
    n->y += share * step.change[BL_Y];
    n->z = z;
    if (!calibrating && (image_change < BL_NEIGHBOUR_FAR || count == BL_NEIGHBOUR_PASSES - 1))
      n->amplitude = clamped(n->amplitude + weakening, 0.0f, BL_NEIGHBOUR_MAX_AMPLITUDE);
    if (fall < BL_NEIGHBOUR_SETTLED * variance * sums.pixels) break;
  }
  return fit;
}

BL_FN Neighbour usual_start(Neighbour n) {
  n.x = between(n.mean_x, n.x, BL_NEIGHBOUR_MEMORY);
  n.y = between(n.mean_y, n.y, BL_NEIGHBOUR_MEMORY);
  return n;
}

// Another height each time. Every other try supposes that it has drifted with the bead.
BL_FN Neighbour fresh_start(const Team* team, Neighbour n, Estimate e) {
  const int misses = (int)n.misses;
  const int tries = misses < BL_NEIGHBOUR_RETRIES ? misses : misses / BL_NEIGHBOUR_RETRY_PERIOD;
  const float turns = BL_GOLDEN_SHARE * (float)tries;
  n.x = tries % 2 == 0 ? n.mean_x : e.x;
  n.y = tries % 2 == 0 ? n.mean_y : e.y;
  n.z = (turns - (float)floor_int(turns)) * (float)team->job.z_intervals;
  n.amplitude = 1.0f;
  return n;
}

BL_FN Neighbour follow_neighbour(Team* team, Template image, Neighbour last, Estimate e, Setting setting,
                                 int purpose) {
  const int misses = (int)last.misses;
  const bool polishing = purpose == BL_POLISHING;
  if (polishing && (misses > 0 || last.amplitude == 0.0f)) return last;
  const bool may_retry =
      misses > 0 && (misses < BL_NEIGHBOUR_RETRIES || misses % BL_NEIGHBOUR_RETRY_PERIOD == 0);
  NeighbourFit best = {last, BL_HUGE};
  BL_NO_UNROLL
  for (int attempt = 0; attempt < (may_retry ? 2 : 1) && best.mismatch > BL_NEIGHBOUR_MISMATCH; ++attempt) {
    const Neighbour start = polishing ? last : attempt == 0 ? usual_start(last) : fresh_start(team, last, e);
    const NeighbourFit fit = fit_neighbour(team, image, start, e, setting, purpose);
    if (fit.mismatch < best.mismatch) best = fit;
  }
  Neighbour n = best.neighbour;
  if (polishing) return n;
  const bool good = best.mismatch <= BL_NEIGHBOUR_MISMATCH;
  // The count goes round long before a float would stop counting.
  n.misses = good ? 0.0f : (float)(misses < 4096 ? misses + 1 : BL_NEIGHBOUR_RETRIES);
  if (good && n.amplitude > BL_NEIGHBOUR_PRESENT) {
    n.mean_x = between(n.mean_x, n.x, BL_NEIGHBOUR_MEAN_RATE);
    n.mean_y = between(n.mean_y, n.y, BL_NEIGHBOUR_MEAN_RATE);
  } else if (n.amplitude <= BL_NEIGHBOUR_PRESENT) {
    // With nothing to hold it, it would wander off.
    n.x = n.mean_x;
    n.y = n.mean_y;
    n.amplitude = 0.0f;
  }
  return n;
}

// Fits the neighbours, with the bead at `e`, and leaves them in the backdrop. Returns whether one is there.
BL_RARE_FN bool subtract_neighbours(Team* team, Estimate e, Setting setting, int purpose) {
  const int count = team->bead.fit.neighbours;
  bool crowded = false;
  // The backdrop is drawn for each neighbour in turn, and at last for the bead, with all the others in it.
  BL_NO_UNROLL
  for (int subject = 0; subject <= count; ++subject) {
    clear_backdrop(team, team->job.roi);
    BL_NO_UNROLL
    for (int other = 0; other <= count; ++other) {
      if (other == subject) continue;
      const Neighbour bead = {e.x, e.y, e.z, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f};
      const Neighbour n = other == count ? bead : neighbours_of(team)[other];
      if (!(n.amplitude > 0.0f)) continue;
      const Template image = other == count ? own_image(team).image : neighbour_template(team, other);
      const View view =
          other == count && has_angle(team) ? own_view(team, e) : view_of(team, image, n.x, n.y, n.z, 0.0f);
      add_to_backdrop(team, image, view, n.amplitude);
    }
    if (subject == count) break;
    const Neighbour n = follow_neighbour(team, neighbour_template(team, subject),
                                         neighbours_of(team)[subject], e, setting, purpose);
    crowded = crowded || n.amplitude > BL_NEIGHBOUR_PRESENT;
    team_sync(team);
    if (team_leads(team)) neighbours_of(team)[subject] = n;
  }
  return crowded;
}

#endif
