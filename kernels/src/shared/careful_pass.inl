// One pass of the careful fit: the whole model of a bead, and a weight for each pixel.
//
// The scratch memory holds two maps of the region's blocks: the weights that a pass uses, and the excess
// variance that it finds, as a multiple of the expected one.

// x, y, z, level, contrast, the two tilts, and blur.
#define BL_CAREFUL_UNKNOWNS 8
// The sums that follow the normal equations: of the weights, of the pixels, and of the unweighted squares.
#define BL_SUM_OF_WEIGHTS BL_PACKED(BL_CAREFUL_UNKNOWNS + 1, 0)
#define BL_SUM_OF_PIXELS (BL_SUM_OF_WEIGHTS + 1)
#define BL_SUM_OF_SQUARES (BL_SUM_OF_WEIGHTS + 2)
// A pixel whose squared residual is this many times its block's is left out on its own.
#define BL_OUTLIER 30.0f
// A neighbour's fringes do this much more harm than noise of their size, because they add up in phase.
#define BL_EXCESS_HARM 2.5f

BL_FN BL_LOCAL float* block_weights(const Team* team) {
  return team->scratch;
}

BL_FN BL_LOCAL float* block_excesses(const Team* team) {
  return team->scratch + team->job.map_length;
}

BL_FN int block_index(const Team* team, int column, int row) {
  return (row + 1) * (team->job.blocks + 1) + column + 1;
}

// P at the pixels of a tile, with its slopes. Lengths are in knots.
BL_STRUCT(Look) {
  Lanes value, x, y, z;
  Lanes laplacian;  // of the radial term
};

BL_FN void add_sample(Sample* sum, Lanes factor, Sample term) {
  sum->value = mul_add(factor, term.value, sum->value);
  sum->slope = mul_add(factor, term.slope, sum->slope);
  sum->z = mul_add(factor, term.z, sum->z);
}

BL_FN Look look_at(const Team* team, Lanes dx, Lanes dy, Lanes r2, float radius) {
  const Lanes r = lanes_sqrt(r2);
  const Lanes inverse_r = rough_reciprocal(r);
  const Lookup lookup = look_up(lanes_min(r, splat(radius)));
  const Piece radial = team_piece(team, lookup, 0);
  Sample sum = sample_of(radial, lookup.t);
  const Lanes bend = mul_add(splat(3.0f) * lookup.t, second_of_pair(radial.p2_p3), radial.p2_p3);
  Look look = {sum.value, splat(0.0f), splat(0.0f), sum.z,
               mul_add(sum.slope, lanes_min(inverse_r, splat(20.0f)), bend + bend)};
  if (team->bead.terms > 1) {
    const Lanes inverse = rough_reciprocal(lanes_sqrt(r2 + splat(BL_ANGULAR_CORE * BL_ANGULAR_CORE)));
    const Lanes u = dx * inverse;
    const Lanes v = dy * inverse;
    // The factors of order m are the real and imaginary part of (u + iv)^m.
    Lanes real = splat(1.0f);
    Lanes imaginary = splat(0.0f);
    Lanes order = splat(1.0f);
    for (int term = 1; term < team->bead.terms; term += 2) {
      const Sample c = sample_of(team_piece(team, lookup, term), lookup.t);
      const Sample s = sample_of(team_piece(team, lookup, term + 1), lookup.t);
      look.x = mul_add(order, mul_add(c.value, real, s.value * imaginary), look.x);
      look.y = mul_add(order, s.value * real - c.value * imaginary, look.y);
      const Lanes next_real = real * u - imaginary * v;
      imaginary = mul_add(real, v, imaginary * u);
      real = next_real;
      order = order + splat(1.0f);
      add_sample(&sum, real, c);
      add_sample(&sum, imaginary, s);
    }
    // So far x and y hold the slopes along u and v.
    const Lanes along = mul_add(u, look.x, v * look.y);
    look.x = inverse * (look.x - u * along);
    look.y = inverse * (look.y - v * along);
    look.value = lanes_max(sum.value, splat(0.1f) * look.value);
    look.z = sum.z;
  }
  const Lanes outward = sum.slope * inverse_r;
  look.x = mul_add(outward, dx, look.x);
  look.y = mul_add(outward, dy, look.y);
  return look;
}

BL_FN int within(int value, int low, int high) {
  const int raised = value > low ? value : low;
  return raised < high ? raised : high;
}

// The factors that take the sensor's fixed pattern out of a tile of the region.
BL_FN Lanes backdrop_tile(const Team* team, int x, int y) {
  const int roi = team->job.roi;
  const int first = roi / 2 + BL_BACKDROP_BORDER;
  const int column = within(team->left + x - team->bead.home_x + first, 0, roi + BL_BACKDROP_BORDER);
  const int row = within(team->top + y - team->bead.home_y + first, 0, roi + BL_BACKDROP_BORDER);
  const int pitch = roi + 2 * BL_BACKDROP_BORDER;
  const int corner = team->bead.backdrop + row * pitch + column;
  return load_table_tile(team->table + corner, pitch);
}

// What all pixels of a pass share. x and y are in the region, and `expected` is a residual's variance.
BL_STRUCT(CarefulPass) {
  Estimate e;
  float x, y, radius;
  float expected;
};

// Adds a tile to the sums. Returns the squared residuals that count towards its block's excess.
BL_FN Lanes add_careful_tile(Team* team, Lanes* sums, CarefulPass pass, int x, int y, float block_weight) {
  const Estimate e = pass.e;
  const float knots = team->job.knots_per_px;
  const Lanes column = tile_columns() + splat((float)x);
  const Lanes row = tile_rows() + splat((float)y);
  const Lanes dx = (column - splat(pass.x)) * splat(knots);
  const Lanes dy = (row - splat(pass.y)) * splat(knots);
  const Lanes r2 = mul_add(dx, dx, mul_add(dy, dy, splat(1e-12f)));
  const Look p = look_at(team, dx, dy, r2, pass.radius);

  const Lanes u = column - splat(region_middle(team));
  const Lanes v = row - splat(region_middle(team));
  const Lanes light = mul_add(splat(e.tilt_x), u, mul_add(splat(e.tilt_y), v, splat(e.contrast)));
  const Lanes model =
      mul_add(light, p.value, mul_add(splat(e.blur), p.laplacian, splat(e.level - e.contrast)));
  const Lanes raw = team_tile(team, x, y);
  const Lanes full_scale = splat(team->job.full_scale);
  Lanes residual = (team->bead.backdrop != 0 ? raw * backdrop_tile(team, x, y) : raw) - model;
  // A saturated pixel only says that the light is no less.
  residual = residual - kept(full_scale <= raw, lanes_min(residual, splat(0.0f)));

  const Lanes inverse_p = rough_reciprocal(p.value);
  const Lanes inside = kept(lanes_max(column, row) < splat((float)team->job.roi),
                            kept(r2 < splat(pass.radius * pass.radius), splat(1.0f)));
  const Lanes square = residual * residual * inverse_p;
  // These tests are written so that NaN fails them.
  const Lanes known = kept(square < splat(1e9f * pass.expected), inside);
  const Lanes squares = kept(splat(0.0f) < known, square);
  const Lanes ordinary = kept(square < splat(BL_OUTLIER * pass.expected / block_weight), inside);
  // Keeping only the pixels that happen to fall short of full scale would darken the brightest ring.
  const Lanes highest = mul_add(splat(2.0f), lanes_sqrt(splat(pass.expected) * p.value), model);
  const Lanes weight = kept(lanes_max(raw, highest) < full_scale, ordinary * splat(block_weight));

  const Lanes inward = splat(-knots);
  const Lanes columns[BL_MOST_UNKNOWNS + 1] = {
      p.x * inward, p.y * inward,          p.z,
      splat(1.0f),  p.value - splat(1.0f), u * p.value,
      v * p.value,  p.laplacian,           kept(splat(0.0f) < weight, residual)};
  add_to_normal(sums, columns, BL_CAREFUL_UNKNOWNS, weight * inverse_p);
  sums[BL_SUM_OF_WEIGHTS] = sums[BL_SUM_OF_WEIGHTS] + weight;
  sums[BL_SUM_OF_PIXELS] = sums[BL_SUM_OF_PIXELS] + inside;
  sums[BL_SUM_OF_SQUARES] = sums[BL_SUM_OF_SQUARES] + squares;
  team_record(team, x, y, residual, weight);
  // A pixel that does not count is taken to be like its block.
  return mul_add(splat(1.0f) - known,
                 splat(pass.expected * (1.0f + (1.0f / block_weight - 1.0f) / BL_EXCESS_HARM)), squares);
}

// The normal equations under the blocks' weights. Leaves the blocks' excesses.
BL_FN ModelSums careful_sums(Team* team, CarefulPass pass) {
  const int size = team->job.block_px;
  // A block's largest square is dropped, so that a hot pixel costs only itself. For noise, this many remain.
  const float per_expected = 1.0f / (pass.expected * (size == 4 ? 11.45f : 57.1f));
  Lanes sums[BL_MODEL_SUMS(BL_MOST_UNKNOWNS) + BL_MOST_SUMS];
  BL_UNROLL
  for (int i = 0; i < BL_MODEL_SUMS(BL_CAREFUL_UNKNOWNS); ++i) sums[i] = splat(0.0f);
  BL_EACH_BLOCK(column, row, team->job.blocks) {
    const int index = block_index(team, column, row);
    const float weight = block_weights(team)[index];
    Lanes sum = splat(0.0f);
    Lanes peak = splat(0.0f);
    for (int y = row * size; y < (row + 1) * size; y += BL_TILE_HEIGHT) {
      for (int x = column * size; x < (column + 1) * size; x += BL_TILE_WIDTH) {
        const Lanes squares = add_careful_tile(team, sums, pass, x, y, weight);
        sum = sum + squares;
        peak = lanes_max(peak, squares);
      }
    }
    block_excesses(team)[index] = most(total(sum) - largest(peak), 0.0f) * per_expected - 1.0f;
  }
  team_sync(team);
  return total_sums(team, sums, BL_CAREFUL_UNKNOWNS);
}
