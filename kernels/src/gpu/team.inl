// The tracker's pixel loops for GPUs: one work group follows one bead.
//
// A prelude defines the language's primitives: group_size, group_member, group_barrier, group_sums,
// group_any, fast_rsqrt, Chunk (16 bytes) and Float4. For each variant of the kernel it also defines Pixel,
// BL_REGION, the address space that holds the region, and BL_ROW_MEMBERS. Members form rows that wide, so
// that a warp covers a compact tile, whose radii share few table entries.

BL_STRUCT(Team) {
  Job job;
  Bead bead;
  const BL_GLOBAL float* table;
  const BL_GLOBAL Guide* guides;
  int left;
  int top;
  const BL_GLOBAL Chunk* frame;
  int frame_pitch;  // in chunks
  // A copy of the frame that is closer, but holds only the region at (near_left, near_top), if any.
  const BL_GLOBAL Chunk* near_frame;
  int near_left;
  int near_top;
  BL_REGION Chunk* region;
  int region_pitch;  // in chunks
  BL_LOCAL Float4* pieces;
  BL_LOCAL float* partial_sums;
  BL_LOCAL float* scratch;
};

#define BL_CHUNK_PIXELS (16 / (int)sizeof(Pixel))

BL_FN const BL_REGION Pixel* region_row(const Team* team, int y) {
  return (const BL_REGION Pixel*)(team->region + y * team->region_pitch) + team->left % BL_CHUNK_PIXELS;
}

// Reads whole aligned chunks, several at once, because the frame may be a bus's round trip away.
BL_FN void team_load(Team* team) {
  const int first = team->left / BL_CHUNK_PIXELS;
  const int across = (team->left + team->job.roi - 1) / BL_CHUNK_PIXELS - first + 1;
  const int count = across * team->job.roi;
  const float inverse_across = 1.0f / (float)across;
  const bool near = team->left == team->near_left && team->top == team->near_top;
  const BL_GLOBAL Chunk* corner =
      (near ? team->near_frame : team->frame) + (size_t)team->top * team->frame_pitch + first;
  group_barrier();
  for (int start = group_member(); start < count; start += 5 * group_size()) {
    Chunk chunks[5];
    int places[5];
    BL_UNROLL
    for (int k = 0; k < 5; ++k) {
      const int i = start + k * group_size();
      const int y = (int)(((float)i + 0.5f) * inverse_across);
      places[k] = i < count ? i + y * (team->region_pitch - across) : -1;
      if (i < count) chunks[k] = corner[i + y * (team->frame_pitch - across)];
    }
    BL_UNROLL
    for (int k = 0; k < 5; ++k) {
      if (places[k] >= 0) team->region[places[k]] = chunks[k];
    }
  }
  group_barrier();
}

#define BL_EACH_ROW(y, first, last) \
  for (int y = (first) + group_member() / BL_ROW_MEMBERS; y <= (last); y += group_size() / BL_ROW_MEMBERS)
#define BL_EACH_COLUMN(x, first, last) \
  for (int x = (first) + group_member() % BL_ROW_MEMBERS; x <= (last); x += BL_ROW_MEMBERS)

#define BL_EACH_ITEM(i, count) for (int i = group_member(); i < (count); i += group_size())
#define BL_EACH_BLOCK(column, row, blocks)      \
  for (int block = group_member(), row, column; \
       row = block / (blocks), column = block - row * (blocks), row < (blocks); block += group_size())

BL_FN float team_pixels(const Team* team, int x, int y) {
  return (float)region_row(team, y)[x];
}

BL_FN float team_tile(const Team* team, int x, int y) {
  return x < team->job.roi && y < team->job.roi ? team_pixels(team, x, y) : 0.0f;
}

// Calibration runs on the CPU.
BL_FN void team_record(const Team* team, int x, int y, float residual, float weight) {}

BL_FN float team_interpolate(const Team* team, float x, float y) {
  const int left = (int)x;
  const int top = (int)y;
  const float across = x - (float)left;
  const float above = mul_add(across, team_pixels(team, left + 1, top) - team_pixels(team, left, top),
                              team_pixels(team, left, top));
  const float below = mul_add(across, team_pixels(team, left + 1, top + 1) - team_pixels(team, left, top + 1),
                              team_pixels(team, left, top + 1));
  return mul_add(y - (float)top, below - above, above);
}

BL_FN void team_totals(const Team* team, const float* lanes, int count, float* totals) {
  float values[BL_MOST_SUMS];
  BL_UNROLL
  for (int i = 0; i < BL_MOST_SUMS; ++i) values[i] = i < count ? lanes[i] : 0.0f;
  group_sums(values, count, team->partial_sums);
  BL_UNROLL
  for (int i = 0; i < BL_MOST_SUMS; ++i) {
    if (i < count) totals[i] = values[i];
  }
}

BL_FN void team_sync(const Team* team) {
  group_barrier();
}

// BL_FORMULA_CODE is the statements that fill `to`. Only a kernel that is built at run time has any.
BL_FN void team_formula(const Team* team, const float* p, float x, float y, float* to){BL_FORMULA_CODE}

BL_FN bool team_saturated(const Team* team) {
  Pixel peak = 0;
  BL_EACH_ROW(y, 0, team->job.roi - 1) {
    const BL_REGION Pixel* row = region_row(team, y);
    BL_EACH_COLUMN(x, 0, team->job.roi - 1) peak = row[x] > peak ? row[x] : peak;
  }
  return group_any((float)peak >= team->job.full_scale, team->partial_sums);
}

BL_FN void team_profile(Team* team, int term, const BL_GLOBAL float* rows, float t, int pieces) {
  const Weights value = spline_weights(t);
  const Weights slope = spline_slopes(t);
  const int length = team->job.row_length;
  BL_EACH_ITEM(i, pieces) {
    float p[4];
    float z[4];
    BL_UNROLL
    for (int k = 0; k < 4; ++k) {
      const BL_GLOBAL float* c = rows + i + k;
      p[k] = fmax(blend(value, c[0], c[length], c[2 * length], c[3 * length]), floor_of_term(term));
      z[k] = blend(slope, c[0], c[length], c[2 * length], c[3 * length]);
    }
    const Piece piece = make_piece(p[0], p[1], p[2], p[3], z[0], z[1], z[2], z[3]);
    const Float4 words = {piece.p0, piece.p1, piece.p2_p3, piece.z0_z1};
    team->pieces[term * length + i] = words;
  }
  group_barrier();
}

// The piece that a radius lies in, and the place within it.
BL_STRUCT(Lookup) {
  int index;
  float t;
};

BL_FN Lookup look_up(float r) {
  const float rounded = r + BL_ROUNDER;
  const Lookup lookup = {(int)(bits_of(rounded) & 0xFFFFU), r - (rounded - BL_ROUNDER)};
  return lookup;
}

BL_FN Piece team_piece(const Team* team, Lookup lookup, int term) {
  const Float4 words = team->pieces[term * team->job.row_length + lookup.index];
  const Piece piece = {words.x, words.y, words.z, words.w};
  return piece;
}

BL_FN int pixel_after(float position, int lowest) {
  const int pixel = (int)(position + 1.0f);
  return pixel > lowest ? pixel : lowest;
}

BL_FN int pixel_before(float position, int highest) {
  const int pixel = (int)position;
  return pixel < highest ? pixel : highest;
}

BL_FN FitSums team_fit(Team* team, FitPass pass) {
  const float knots = team->job.knots_per_px;
  const float px = 1.0f / knots;
  const int last = team->job.roi - 1;
  const int left = pixel_after((pass.x - pass.radius) * px, 0);
  const int right = pixel_before((pass.x + pass.radius) * px, last);
  const int bottom = pixel_before((pass.y + pass.radius) * px, last);
  const float first_dx = (float)(left + group_member() % BL_ROW_MEMBERS) * knots - pass.x;
  FitLanes lanes = no_fit_terms();
  BL_EACH_ROW(y, pixel_after((pass.y - pass.radius) * px, 0), bottom) {
    const BL_REGION Pixel* row = region_row(team, y);
    const float dy = (float)y * knots - pass.y;
    const float dy2 = dy * dy + 1e-12f;
    const float row_light = pass.light + pass.tilt_y * dy;
    float dx = first_dx;
    FitRow row_sums = {0.0f, 0.0f};
    BL_EACH_COLUMN(x, left, right) {
      const float r2 = dx * dx + dy2;
      const float inverse_r = fast_rsqrt(r2);
      const float r = fmin(r2 * inverse_r, pass.radius);
      const Lookup lookup = look_up(r);
      add_fit_terms(&lanes, &row_sums, team_piece(team, lookup, 0), lookup.t, (float)row[x] - pass.offset,
                    row_light + pass.tilt_x * dx, dx, inverse_r, r < pass.radius);
      dx += (float)BL_ROW_MEMBERS * knots;
    }
    add_fit_row(&lanes, row_sums, dy);
  }
  FitSums sums;
  BL_TOTAL_FIELDS(BL_FIT_SUMS)
  return sums;
}
