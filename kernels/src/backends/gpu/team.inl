// The dialect's Team on a GPU: one work group follows one bead.
//
// A prelude defines the language's primitives: group_size, group_member, group_barrier, global_barrier,
// group_sums, group_any, Chunk (16 bytes), HalfChunk, Float2, Float4, FrameSource, fetch_rows, and
// BL_SHARED_BY_ALL, the type of a constant that need not lie in each member's registers. For each variant of
// the kernel it also defines Pixel, BL_MAY_FILTER, BL_REGION, the address space that holds the region, and
// BL_ROW_MEMBERS, how many members share a row of it.
#if defined(BL_GPU_TEAM_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_GPU_TEAM_INL
#undef BL_GPU_TEAM_INL
#else
#define BL_GPU_TEAM_INL
#endif

#include "backends/gpu/lanes.inl"
#if BL_MAY_FILTER
#include "backends/gpu/region_correction.inl"
#endif

BL_STRUCT(Team) {
  BL_SHARED_BY_ALL(Job) job;
  BL_SHARED_BY_ALL(Bead) bead;
  const BL_GLOBAL Lead* lead;
  const BL_GLOBAL float* table;
  BL_GLOBAL float* memory;
  float work;
  int left;
  int top;
  bool saturated;
  bool by_rings;
  bool may_turn;
  const BL_GLOBAL Chunk* frame;
  int frame_pitch;  // in chunks
  FrameSource source;
  const Filtering* filtering;
  BL_REGION Chunk* region;
  int region_pitch;  // in chunks
  BL_LOCAL float* partial_sums;
  BL_SCRATCH float* scratch;
  BL_SCRATCH Float2* blended;  // a template's coefficients at one height, each with its slope along z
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
#define BL_EACH_BY_MEMBER(i, count) BL_EACH_ITEM(i, count)

// A box is cut into as many bands as give each member one column of one. Past the last, a strip has no rows.
BL_FN Strip strip_of(Box box, int item) {
  const int columns = box.right - box.left + 1;
  const int blocks = (box.bottom - box.top + BL_BLOCK_PX) / BL_BLOCK_PX;
  // Floats divide faster, and the halves keep them clear of whole numbers.
  const float per_column = rough_reciprocal((float)columns);
  const int bands = max_int((int)(((float)group_size() + 0.5f) * per_column), 1);
  const int rows = BL_BLOCK_PX * (int)(((float)(blocks + bands) - 0.5f) * rough_reciprocal((float)bands));
  const int band = (int)(((float)item + 0.5f) * per_column);
  const int top = box.top + band * rows;
  const Strip strip = {box.left + item - band * columns, top, min_int(top + rows - 1, box.bottom)};
  return strip;
}

// Only a box that is wider than the group leaves a member more to do, and then it has one band.
BL_FN Strip strip_after(Box box, Strip strip) {
  strip.x += group_size();
  if (strip.x > box.right) strip.top = strip.bottom + 1;
  return strip;
}

#define BL_EACH_STRIP(strip, box)                                              \
  for (Strip strip = strip_of(box, group_member()); strip.top <= strip.bottom; \
       strip = strip_after(box, strip))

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

BL_STRUCT(RegionCursor) {
  const BL_REGION Pixel* pixel;
  int pitch;
};

BL_FN RegionCursor region_cursor(const Team* team, int x, int y) {
  const RegionCursor cursor = {region_row(team, y) + x, team->region_pitch * BL_CHUNK_PIXELS};
  return cursor;
}

BL_FN float next_pixels(RegionCursor* cursor) {
  const float value = (float)*cursor->pixel;
  cursor->pixel += cursor->pitch;
  return value;
}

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
  global_barrier();
}

BL_FN bool team_leads(const Team* team) {
  return group_member() == 0;
}

// BL_FORMULA_CODE is the statements that fill `to`. Only a kernel that is built at run time has any.
BL_FN void team_formula(const Team* team, const float* p, float x, float y, float* to){BL_FORMULA_CODE}

BL_FN bool team_saturated(const Team* team) {
  return team->saturated;
}

#endif
