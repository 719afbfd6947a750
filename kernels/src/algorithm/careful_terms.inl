// What each pixel adds to a pass of the careful fit: the whole model of a bead, and a weight.
// The steps are separate so that a CPU can take each for a row of tiles before the next.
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

// What all pixels of a pass share. x and y are in the region, and `expected` is a residual's variance.
BL_STRUCT(CarefulPass) {
  Estimate e;
  float x, y, radius;
  float expected;
};

// The work on one tile. Lengths are in knots.
BL_STRUCT(Tile) {
  Lookup lookup;
  Lanes dx, dy, inverse_r;
  Lanes inside;  // 1 or 0
  Lanes radial;  // that term of P alone
  Sample p;
  // The factors of order m are the real and imaginary part of (u + iv)^m.
  Lanes inverse_rho, u, v, real, imaginary;
  Lanes along_u, along_v;  // P's slopes
  // The slope for each unknown, and then the residual.
  Lanes columns[BL_CAREFUL_UNKNOWNS + 1];
  Lanes pixel, model;
  Lanes weight;
  Lanes squares;  // that count towards the block's excess
};

BL_FN void place_tile(const Team* team, const CarefulPass* pass, int x, int y, Tile* tile) {
  const Lanes column = tile_columns() + splat((float)x);
  const Lanes row = tile_rows() + splat((float)y);
  tile->dx = (column - splat(pass->x)) * splat(team->job.knots_per_px);
  tile->dy = (row - splat(pass->y)) * splat(team->job.knots_per_px);
  const Lanes r2 = mul_add(tile->dx, tile->dx, mul_add(tile->dy, tile->dy, splat(1e-12f)));
  tile->inside = keep_if(lanes_max(column, row) < splat((float)team->job.roi),
                         keep_if(r2 < splat(pass->radius * pass->radius), splat(1.0f)));
  tile->inverse_r = rough_rsqrt(r2);
  look_up(lanes_min(lanes_sqrt(r2), splat(pass->radius)), &tile->lookup);
  if (team->bead.terms == 1) return;
  tile->inverse_rho = rough_rsqrt(r2 + splat(BL_ANGULAR_CORE * BL_ANGULAR_CORE));
  tile->u = tile->dx * tile->inverse_rho;
  tile->v = tile->dy * tile->inverse_rho;
}

BL_FN void add_radial_term(const Team* team, Tile* tile) {
  const Piece piece = team_piece(team, &tile->lookup, 0);
  const Sample p = sample_of(piece, tile->lookup.t);
  tile->radial = p.value;
  tile->p.value = tile->radial;
  tile->p.slope = p.slope;
  tile->p.z = p.z;
  const Lanes bend = mul_add(splat(3.0f) * tile->lookup.t, second_of_pair(piece.p2_p3), piece.p2_p3);
  tile->columns[7] = mul_add(p.slope, lanes_min(tile->inverse_r, splat(20.0f)), bend + bend);
}

BL_FN void add_angular_order(const Team* team, int order, Tile* tile) {
  const Sample c = sample_of(team_piece(team, &tile->lookup, 2 * order - 1), tile->lookup.t);
  const Sample s = sample_of(team_piece(team, &tile->lookup, 2 * order), tile->lookup.t);
  if (order == 1) {
    tile->along_u = c.value;
    tile->along_v = s.value;
    tile->real = tile->u;
    tile->imaginary = tile->v;
  } else {
    const Lanes times = splat((float)order);
    tile->along_u = mul_add(times, mul_add(c.value, tile->real, s.value * tile->imaginary), tile->along_u);
    tile->along_v = mul_add(times, s.value * tile->real - c.value * tile->imaginary, tile->along_v);
    const Lanes turned = tile->real * tile->v;
    tile->real = tile->real * tile->u - tile->imaginary * tile->v;
    tile->imaginary = mul_add(tile->imaginary, tile->u, turned);
  }
  tile->p.value = mul_add(tile->real, c.value, mul_add(tile->imaginary, s.value, tile->p.value));
  tile->p.slope = mul_add(tile->real, c.slope, mul_add(tile->imaginary, s.slope, tile->p.slope));
  tile->p.z = mul_add(tile->real, c.z, mul_add(tile->imaginary, s.z, tile->p.z));
}

// The factors that take the sensor's fixed pattern out of a tile of the region.
BL_FN Lanes backdrop_tile(const Team* team, int x, int y) {
  const int roi = team->job.roi;
  const int first = roi / 2 + BL_BACKDROP_BORDER;
  const int column = clamp_int(team->left + x - team->bead.home_x + first, 0, roi + BL_BACKDROP_BORDER);
  const int row = clamp_int(team->top + y - team->bead.home_y + first, 0, roi + BL_BACKDROP_BORDER);
  const int pitch = roi + 2 * BL_BACKDROP_BORDER;
  const int corner = team->bead.backdrop + row * pitch + column;
  return load_table_tile(team->table + corner, pitch);
}

// Sets the columns.
BL_FN void compare_tile(const Team* team, const CarefulPass* pass, int x, int y, Tile* tile) {
  const Lanes inward = splat(-team->job.knots_per_px);
  const Lanes outward = tile->p.slope * tile->inverse_r * inward;
  tile->columns[0] = outward * tile->dx;
  tile->columns[1] = outward * tile->dy;
  if (team->bead.terms > 1) {
    const Lanes along = mul_add(tile->u, tile->along_u, tile->v * tile->along_v);
    const Lanes scale = inward * tile->inverse_rho;
    tile->columns[0] = mul_add(scale, tile->along_u - tile->u * along, tile->columns[0]);
    tile->columns[1] = mul_add(scale, tile->along_v - tile->v * along, tile->columns[1]);
    tile->p.value = lanes_max(tile->p.value, splat(0.1f) * tile->radial);
  }
  tile->columns[2] = tile->p.z;
  tile->columns[3] = splat(1.0f);
  tile->columns[4] = tile->p.value - splat(1.0f);
  tile->columns[5] = (tile_columns() + splat((float)x - region_middle(team))) * tile->p.value;
  tile->columns[6] = (tile_rows() + splat((float)y - region_middle(team))) * tile->p.value;
  const Estimate* e = &pass->e;
  tile->model = mul_add(splat(e->contrast), tile->columns[4],
                        mul_add(splat(e->tilt_x), tile->columns[5], splat(e->level))) +
                mul_add(splat(e->tilt_y), tile->columns[6], splat(e->blur) * tile->columns[7]);
  tile->pixel = team_tile(team, x, y);
  tile->columns[8] = tile->pixel - tile->model;
  if (team->bead.backdrop != 0) tile->columns[8] = tile->pixel * backdrop_tile(team, x, y) - tile->model;
}

// Sets the weight and the squares, and adds to the three sums that follow the normal equations.
BL_FN void weigh_tile(const Team* team, const CarefulPass* pass, int x, int y, float block_weight, Tile* tile,
                      Lanes* tallies) {
  const Lanes full_scale = splat(team->job.full_scale);
  // A saturated pixel only says that the light is no less.
  const Lanes residual =
      tile->columns[8] - keep_if(full_scale <= tile->pixel, lanes_min(tile->columns[8], splat(0.0f)));
  const Lanes inverse_p = rough_reciprocal(tile->p.value);
  const Lanes square = residual * residual * inverse_p;
  const Lanes scaled = splat(pass->expected) * rough_reciprocal(splat(block_weight));
  // These tests are written so that NaN fails them.
  const Lanes known = keep_if(square < splat(1e9f * pass->expected), tile->inside);
  const Lanes squares = keep_if(splat(0.0f) < known, square);
  const Lanes ordinary = keep_if(square < splat(BL_OUTLIER) * scaled, tile->inside);
  // Keeping only the pixels that happen to fall short of full scale would darken the brightest ring.
  const Lanes highest = mul_add(splat(sqrt(pass->expected)), tile->p.value + splat(1.0f), tile->model);
  const Lanes weight = keep_if(lanes_max(tile->pixel, highest) < full_scale, ordinary * splat(block_weight));
  tallies[0] = tallies[0] + weight;
  tallies[1] = tallies[1] + tile->inside;
  tallies[2] = tallies[2] + squares;
  team_record(team, x, y, residual, weight);
  tile->weight = weight * inverse_p;
  tile->columns[8] = keep_if(splat(0.0f) < weight, residual);
  // A pixel that does not count is taken to be like its block.
  const Lanes usual =
      mul_add(scaled, splat(1.0f / BL_EXCESS_HARM), splat(pass->expected * (1.0f - 1.0f / BL_EXCESS_HARM)));
  tile->squares = mul_add(splat(1.0f) - known, usual, squares);
}

// A block's largest square is dropped, so that a hot pixel costs only itself.
BL_FN float excess_of(const Team* team, const CarefulPass* pass, Lanes sum, Lanes peak) {
  const float left_of_noise = team->job.block_px == 4 ? 11.45f : 57.1f;
  const float scale = 1.0f / sqrt(team->job.grain);
  return fmax(total(sum) - largest(peak), 0.0f) * (scale / (pass->expected * left_of_noise)) - scale;
}
