// A region that follows its bead.
//
// A Team is whatever works on one bead together: a CPU thread or a GPU work group. All its members take the
// same path through this folder's code. The back end defines Team, with the members job, bead, table, guides,
// scratch, left and top, and these operations:
//
//   team_load(team)                    fetch the region at (left, top)
//   team_pixels(team, x, y)            Lanes of its pixels, from there to the right
//   team_interpolate(team, x, y)       its bilinear values at Lanes of places inside it
//   team_saturated(team)               whether a pixel of it is at full scale
//   team_totals(team, lanes, n, to)    add up n Lanes over the team
//   team_sync(team)                    make writes to the scratch memory visible
//   team_profile(team, k, rows, t, n)  evaluate n pieces of term k, at t between four rows of its table
//   team_fit(team, pass)               the FitSums of the region against the radial term's pieces
//   team_tile(team, x, y)              Lanes of its pixels, at tile_columns() and tile_rows() from there
//   team_piece(team, lookup, k)        term k's pieces at the radii of a tile, from look_up()
//   team_record(team, x, y, r, w)      hand a tile's residuals and weights to a calibration, if any
//   careful_sums(team, pass)           the careful fit's normal equations, and the blocks' excesses
//   team_formula(team, p, x, y, to)    the user's formula and its derivatives
//
// BL_EACH_ROW, BL_EACH_COLUMN and BL_EACH_ITEM share out a loop among the team's lanes, and
// BL_EACH_BLOCK among its members.

BL_FN float clamped(float value, float low, float high) {
  return fmin(fmax(value, low), high);
}

BL_FN float between(float a, float b, float t) {
  return a + t * (b - a);
}

BL_FN Lanes counted_from(float first) {
  return lane_numbers() + splat(first);
}

BL_FN float squared(float value) {
  return value * value;
}

// By how much more than white noise of its variance the noise can imitate a broad pattern.
BL_FN float clumping(const Team* team) {
  return 2.0f * team->job.grain - 1.0f;
}

// From the bead's coordinates to the region's.
BL_FN float region_x(const Team* team, float x) {
  return x + (float)(team->bead.home_x - team->left);
}

BL_FN float region_y(const Team* team, float y) {
  return y + (float)(team->bead.home_y - team->top);
}

BL_FN float region_middle(const Team* team) {
  return 0.5f * (float)(team->job.roi - 1);
}

BL_FN float off_centre_px(const Team* team, float x, float y) {
  const float middle = region_middle(team);
  return fmax(fabs(region_x(team, x) - middle), fabs(region_y(team, y) - middle));
}

// Centres the region on (x, y), as far as the image allows.
BL_FN void centre_region(Team* team, float x, float y) {
  const int left = region_start(team->bead.home_x, x, team->job.roi, team->job.width);
  const int top = region_start(team->bead.home_y, y, team->job.roi, team->job.height);
  if (left == team->left && top == team->top) return;
  team->left = left;
  team->top = top;
  team_load(team);
}

// A region loaded for this frame stays while the bead is within its slack, because on a GPU every move
// crosses the bus again.
BL_FN void keep_in_region(Team* team, float x, float y) {
  if (team->left < 0 || off_centre_px(team, x, y) > team->job.slack_px) centre_region(team, x, y);
}

// A disc, in the region's pixels.
BL_STRUCT(Window) {
  float x, y, radius;
};

BL_FN Window window_at(const Team* team, float x, float y, float radius) {
  const Window window = {region_x(team, x), region_y(team, y), radius};
  return window;
}

BL_STRUCT(Box) {
  int left, top, right, bottom;
};

// The pixels that a window may cover, less a border of the region.
BL_FN Box box_around(const Team* team, Window window, int border) {
  const float first = (float)border;
  const float last = (float)(team->job.roi - 1 - border);
  const Box box = {(int)fmax(window.x - window.radius + 1.0f, first),
                   (int)fmax(window.y - window.radius + 1.0f, first),
                   (int)fmin(window.x + window.radius, last), (int)fmin(window.y + window.radius, last)};
  return box;
}

// How far a centred region would stick out of the image.
BL_FN float overhang_px(const Team* team, float x, float y) {
  const float column = x + (float)team->bead.home_x;
  const float row = y + (float)team->bead.home_y;
  const float across = fmin(column, (float)(team->job.width - 1) - column);
  const float down = fmin(row, (float)(team->job.height - 1) - row);
  return region_middle(team) - fmin(across, down);
}

// Beyond this, too much of the rings is missing to vouch for a position.
BL_FN bool too_near_edge(const Team* team, float x, float y) {
  return overhang_px(team, x, y) > 0.2f * (float)team->job.roi;
}

// What a method other than the fit has found in x and y.
BL_STRUCT(Located) {
  Result result;
  float noise;     // a pixel's variance
  float strength;  // of the rings, as in Centre
  int quadrants;   // how many radii of the quadrants around it the scratch memory holds
};

BL_FN Result lost_result() {
  const Result result = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, -1.0f, BL_LOST};
  return result;
}
