// The tracker's pixel loops for GPUs: one work group follows one bead.
//
// A prelude defines the language's primitives: group_size, group_member, group_barrier, group_sums,
// group_any, rough_rsqrt, Chunk (16 bytes), Float4, FrameSource and fetch_rows. For each variant of the
// kernel it also defines Pixel, BL_MAY_FILTER, BL_REGION, the address space that holds the region, and
// BL_ROW_MEMBERS. Members form rows that wide, so that a warp covers a compact tile, whose radii share few
// table entries.

BL_STRUCT(Team) {
  Job job;
  Bead bead;
  const BL_GLOBAL float* table;
  const BL_GLOBAL Guide* guides;
  int left;
  int top;
  bool saturated;
  const BL_GLOBAL Chunk* frame;
  int frame_pitch;  // in chunks
  FrameSource source;
  const Filtering* filtering;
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

#define BL_EACH_ROW(y, first, last) \
  for (int y = (first) + group_member() / BL_ROW_MEMBERS; y <= (last); y += group_size() / BL_ROW_MEMBERS)
#define BL_EACH_COLUMN(x, first, last) \
  for (int x = (first) + group_member() % BL_ROW_MEMBERS; x <= (last); x += BL_ROW_MEMBERS)

#define BL_EACH_ITEM(i, count) for (int i = group_member(); i < (count); i += group_size())
#define BL_EACH_BLOCK(column, row, blocks)      \
  for (int block = group_member(), row, column; \
       row = block / (blocks), column = block - row * (blocks), row < (blocks); block += group_size())

#if BL_MAY_FILTER

BL_FN void team_load(Team* team) {
  const Rect rect = {team->left, team->top, team->left + team->job.roi - 1, team->top + team->job.roi - 1};
  const bool saturated =
      team->filtering->job.point_only != 0
          ? correct_region(team->filtering, team->source, team->frame, team->frame_pitch, rect,
                           (BL_REGION Float4*)team->region, team->region_pitch)
          : filter_region(team->filtering, team->source, team->frame, team->frame_pitch, rect,
                          (BL_REGION float*)region_row(team, 0), 4 * team->region_pitch);
  group_barrier();
  team->saturated = group_any(saturated, team->partial_sums);
}

#else

// A quick test of a whole chunk, which errs towards true.
BL_FN bool may_reach(Chunk chunk, float full_scale) {
  if (sizeof(Pixel) == 4)
    return fmax(fmax(lanes_of(chunk.x), lanes_of(chunk.y)), fmax(lanes_of(chunk.z), lanes_of(chunk.w))) >=
           full_scale;
  // Halved, a pixel can have enough added that its top bit is set when it is near full scale.
  const Bits ones = sizeof(Pixel) == 1 ? 0x01010101U : 0x00010001U;
  const Bits top = sizeof(Pixel) == 1 ? 0x80U : 0x8000U;
  const Bits added = ones * (top - (Bits)fmin(0.5f * full_scale, (float)top));
  const Bits low = ones * (top - 1U);
#define BL_RAISED(word) ((chunk.word >> 1 & low) + added)
  return ((BL_RAISED(x) | BL_RAISED(y) | BL_RAISED(z) | BL_RAISED(w)) & ones * top) != 0;
#undef BL_RAISED
}

BL_FN bool reaches_full_scale(const Team* team) {
  Pixel peak = 0;
  BL_NO_UNROLL
  BL_EACH_ROW(y, 0, team->job.roi - 1) {
    const BL_REGION Pixel* row = region_row(team, y);
    BL_NO_UNROLL
    BL_EACH_COLUMN(x, 0, team->job.roi - 1) peak = row[x] > peak ? row[x] : peak;
  }
  return group_any((float)peak >= team->job.full_scale, team->partial_sums);
}

// Reads whole aligned chunks, several at once, because the frame may be a bus's round trip away.
BL_FN void team_load(Team* team) {
  const int first = team->left / BL_CHUNK_PIXELS;
  const int across = (team->left + team->job.roi - 1) / BL_CHUNK_PIXELS - first + 1;
  const int count = across * team->job.roi;
  const float inverse_across = 1.0f / (float)across;
  const BL_GLOBAL Chunk* corner = team->frame + (size_t)team->top * team->frame_pitch + first;
  fetch_rows(team->source, team->frame, team->frame_pitch, first, first + across - 1, team->top,
             team->job.roi);
  group_barrier();
  bool suspect = false;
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
      if (places[k] < 0) continue;
      team->region[places[k]] = chunks[k];
      suspect = suspect || may_reach(chunks[k], team->job.full_scale);
    }
  }
  group_barrier();
  team->saturated = group_any(suspect, team->partial_sums) && reaches_full_scale(team);
}

#endif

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
  float values[BL_MAX_SUMS];
  BL_UNROLL
  for (int i = 0; i < BL_MAX_SUMS; ++i) values[i] = i < count ? lanes[i] : 0.0f;
  group_sums(values, count, team->partial_sums);
  BL_UNROLL
  for (int i = 0; i < BL_MAX_SUMS; ++i) {
    if (i < count) totals[i] = values[i];
  }
}

BL_FN void team_sync(const Team* team) {
  group_barrier();
}

// BL_FORMULA_CODE is the statements that fill `to`. Only a kernel that is built at run time has any.
BL_FN void team_formula(const Team* team, const float* p, float x, float y, float* to){BL_FORMULA_CODE}

BL_FN bool team_saturated(const Team* team) {
  return team->saturated;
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

BL_FN void look_up(float r, Lookup* lookup) {
  const float rounded = r + BL_ROUNDER;
  lookup->index = (int)(bits_of(rounded) & 0xFFFFU);
  lookup->t = r - (rounded - BL_ROUNDER);
}

BL_FN Piece team_piece(const Team* team, const Lookup* lookup, int term) {
  const Float4 words = team->pieces[term * team->job.row_length + lookup->index];
  const Piece piece = {words.x, words.y, words.z, words.w};
  return piece;
}
