// The kernels that filter whole frames. A prelude defines BL_FRAME_KERNEL, which names the arguments a,
// constants, in, out, across_carries and down_carries; BL_TILE_MEMORY; and group_index, group_member and
// group_barrier.
//
// A recursive filter goes tile by tile (Nehab and others, 2011 and 2016). sum_tiles finds the state that each
// tile would leave if it began with none. carry_states turns those into the states that it does begin with,
// and filter_tiles can then work on all tiles at once. Carries are stored as [tile][section][forward s and t,
// and backward s and t][line].

#include "backends/gpu/passes.inl"

#define BL_EACH_OF_TILE(i) BL_UNROLL for (int i = 0; i < BL_TILE; ++i)
// An odd pitch lets a warp read a row or a column without a bank conflict.
#define BL_TILE_PITCH (BL_TILE + 1)

BL_FRAME_KERNEL(run_pass) {
  const Pass pass = a.pass;
  const Patch patch = {in, a.in_pitch, a.in_bytes, {0, 0, pass.in_width - 1, pass.in_height - 1}};
  const int x = group_index() % a.tiles_across * BL_TILE + group_member();
  const int y = group_index() / a.tiles_across * BL_RUN;
  if (x >= a.width) return;
  float values[BL_RUN];
  pass_run(&pass, constants, &patch, &patch, x, y, a.height - 1, values);
  BL_EACH_OF_RUN(k) {
    if (y + k < a.height) out[(long)(y + k) * a.out_pitch + x] = values[k];
  }
}

// `width` is that of the image, whose spectrum is in `out`.
BL_FRAME_KERNEL(shape_spectrum) {
  const int x = group_index() % a.tiles_across * BL_TILE + group_member();
  const int y = group_index() / a.tiles_across;
  if (2 * x > a.width) return;
  const float response = band_response(a.band, x, y, a.width, a.height);
  out[(long)y * a.out_pitch + 2 * x] *= response;
  out[(long)y * a.out_pitch + 2 * x + 1] *= response;
}

BL_STRUCT(State) {
  float s, t;
};

BL_FN State advanced(Section k, State state, float x) {
  const State next = {k.q * state.t + (k.p * state.s + x), k.r * state.t + state.s};
  return next;
}

BL_FN State steady(Section k, float x) {
  const State state = {k.steady_s * x, k.steady_t * x};
  return state;
}

BL_FN void load_column(const BL_GLOBAL unsigned char* in, int pitch, int x, int top, int height,
                       float* line) {
  if (top >= 0 && top + BL_TILE <= height) {
    BL_EACH_OF_TILE(i) line[i] = float_at(in + (long)(top + i) * pitch, x);
  } else {
    BL_EACH_OF_TILE(i) line[i] = float_at(in + (long)clamp_int(top + i, 0, height - 1) * pitch, x);
  }
}

// Swaps each member's column for its row, or the other way round.
BL_FN void transpose(BL_LOCAL float* tile, float* line) {
  BL_EACH_OF_TILE(i) tile[i * BL_TILE_PITCH + group_member()] = line[i];
  group_barrier();
  BL_EACH_OF_TILE(i) line[i] = tile[group_member() * BL_TILE_PITCH + i];
}

// Where a member's carries start. The next of them is `lines` further on.
BL_FN long first_carry(int sections, int tile, int line_tile, long lines) {
  return 4 * sections * tile * lines + line_tile * BL_TILE + group_member();
}

BL_FN void sum_line(const Recursion* recursion, const float* line, BL_GLOBAL float* carries, long lines) {
  BL_NO_UNROLL
  for (int section = 0; section < recursion->sections; ++section, carries += 4 * lines) {
    const Section k = recursion->section[section];
    State forward = {0.0f, 0.0f};
    State backward = {0.0f, 0.0f};
    BL_EACH_OF_TILE(i) {
      forward = advanced(k, forward, line[i]);
      backward = advanced(k, backward, line[BL_TILE - 1 - i]);
    }
    carries[0] = forward.s;
    carries[lines] = forward.t;
    carries[2 * lines] = backward.s;
    carries[3 * lines] = backward.t;
  }
}

BL_FRAME_KERNEL(sum_tiles) {
  BL_TILE_MEMORY float tile[BL_TILE * BL_TILE_PITCH];
  const int column = group_index() % a.tiles_across;
  const int row = group_index() / a.tiles_across;
  const long columns = (long)a.tiles_across * BL_TILE;
  const long rows = (long)a.tiles_down * BL_TILE;
  float line[BL_TILE];
  load_column(in, a.in_pitch, clamp_int(column * BL_TILE + group_member(), 0, a.width - 1), row * BL_TILE,
              a.height, line);
  sum_line(&a.down, line, down_carries + first_carry(a.down.sections, row, column, columns), columns);
  transpose(tile, line);
  sum_line(&a.across, line, across_carries + first_carry(a.across.sections, column, row, rows), rows);
}

#define BL_CARRIES_AT_ONCE 16

// `step` leads from a tile's carry to the next tile's.
BL_FN void carry_along(Section k, State state, BL_GLOBAL float* carries, long lines, long step, int tiles) {
  for (int first = 0; first < tiles; first += BL_CARRIES_AT_ONCE, carries += BL_CARRIES_AT_ONCE * step) {
    State own[BL_CARRIES_AT_ONCE];
    BL_UNROLL
    for (int i = 0; i < BL_CARRIES_AT_ONCE; ++i) {
      own[i].s = first + i < tiles ? carries[i * step] : 0.0f;
      own[i].t = first + i < tiles ? carries[i * step + lines] : 0.0f;
    }
    BL_UNROLL
    for (int i = 0; i < BL_CARRIES_AT_ONCE; ++i) {
      if (first + i >= tiles) continue;
      carries[i * step] = state.s;
      carries[i * step + lines] = state.t;
      const State next = {own[i].s + k.leap_ss * state.s + k.leap_st * state.t,
                          own[i].t + k.leap_ts * state.s + k.leap_tt * state.t};
      state = next;
    }
  }
}

// A group for each tile's worth of columns, section and direction, and then the same for the rows.
BL_FRAME_KERNEL(carry_states) {
  const int for_columns = 2 * a.down.sections * a.tiles_across;
  const bool down = group_index() < for_columns;
  const int index = group_index() - (down ? 0 : for_columns);
  const int sections = down ? a.down.sections : a.across.sections;
  const int tiles = down ? a.tiles_down : a.tiles_across;
  const long lines = (long)(down ? a.tiles_across : a.tiles_down) * BL_TILE;
  const int backward = index % 2;
  const int section = index / 2 % sections;
  const int line_tile = index / 2 / sections;
  const Section k = down ? a.down.section[section] : a.across.section[section];

  const int own = line_tile * BL_TILE + group_member();
  const int x = down ? clamp_int(own, 0, a.width - 1) : backward * (a.width - 1);
  const int y = down ? backward * (a.height - 1) : clamp_int(own, 0, a.height - 1);
  const long first =
      first_carry(sections, backward * (tiles - 1), line_tile, lines) + (4 * section + 2 * backward) * lines;
  carry_along(k, steady(k, float_at(in + (long)y * a.in_pitch, x)),
              (down ? down_carries : across_carries) + first, lines,
              (1 - 2 * backward) * 4 * sections * lines, tiles);
}

BL_FN void filter_line(const Recursion* recursion, float* line, const BL_GLOBAL float* carries, long lines,
                       bool carried) {
  float sums[BL_TILE];
  BL_EACH_OF_TILE(i) sums[i] = recursion->own * line[i];
  BL_NO_UNROLL
  for (int section = 0; section < recursion->sections; ++section, carries += 4 * lines) {
    const Section k = recursion->section[section];
    State forward = steady(k, line[0]);
    State backward = steady(k, line[BL_TILE - 1]);
    if (carried) {
      forward.s = carries[0];
      forward.t = carries[lines];
      backward.s = carries[2 * lines];
      backward.t = carries[3 * lines];
    }
    BL_EACH_OF_TILE(i) {
      const int j = BL_TILE - 1 - i;
      sums[i] = k.before_s * forward.s + (k.before_t * forward.t + sums[i]);
      sums[j] = k.after_s * backward.s + (k.after_t * backward.t + sums[j]);
      forward = advanced(k, forward, line[i]);
      backward = advanced(k, backward, line[j]);
    }
  }
  BL_EACH_OF_TILE(i) line[i] = sums[i];
}

// The rows' carries must be those of the image as it is after filtering the columns.
BL_FRAME_KERNEL(filter_tiles) {
  BL_TILE_MEMORY float tile[BL_TILE * BL_TILE_PITCH];
  // The last tiles that were summed are still in the cache.
  const int index = a.tiles_across * a.tiles_down - 1 - group_index();
  const int column = index % a.tiles_across;
  const int row = index / a.tiles_across;
  const long columns = (long)a.tiles_across * BL_TILE;
  const long rows = (long)a.tiles_down * BL_TILE;
  const int inner = BL_TILE - 2 * a.margin;
  const int x = column * inner - a.margin + group_member();
  const int top = row * inner - a.margin;
  float line[BL_TILE];
  load_column(in, a.in_pitch, clamp_int(x, 0, a.width - 1), top, a.height, line);
  filter_line(&a.down, line, down_carries + first_carry(a.down.sections, row, column, columns), columns,
              a.margin == 0);
  transpose(tile, line);
  filter_line(&a.across, line, across_carries + first_carry(a.across.sections, column, row, rows), rows,
              a.margin == 0);
  BL_EACH_OF_TILE(i) tile[group_member() * BL_TILE_PITCH + i] = line[i];
  group_barrier();
  if (group_member() < a.margin || group_member() >= a.margin + inner || x >= a.width) return;
  const int end = clamp_int(a.height - top, 0, a.margin + inner);
  if (a.divides != 0) {
    for (int i = a.margin; i < end; ++i) {
      out[(long)(top + i) * a.out_pitch + x] =
          flattened(float_at(in + (long)(top + i) * a.in_pitch, x), tile[i * BL_TILE_PITCH + group_member()]);
    }
    return;
  }
  _Pragma("unroll 8") for (int i = a.margin; i < end; ++i) out[(long)(top + i) * a.out_pitch + x] =
      tile[i * BL_TILE_PITCH + group_member()];
}
