// A region that follows its bead.
//
// A Team is whatever works on one bead together: a CPU thread or a GPU block. All its members take the same
// path through this folder's code. The back end defines Team, with the members job, bead, table, guides,
// left and top, and these operations on it:
//
//   team_load(team)                    fetch the region at (left, top)
//   team_saturated(team)               whether a pixel of it is at full scale
//   team_profile(team, rows, t, n)     evaluate n radial pieces at t between four rows of the table
//   team_fit(team, pass)               the FitSums of the region against those pieces
//   team_symmetry(team, pass)          its SymmetrySums

BL_FN float least(float a, float b) {
  return a < b ? a : b;
}

BL_FN float most(float a, float b) {
  return a > b ? a : b;
}

BL_FN float clamped(float value, float low, float high) {
  return least(most(value, low), high);
}

BL_FN float squared(float value) {
  return value * value;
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
  return most(fabs(region_x(team, x) - middle), fabs(region_y(team, y) - middle));
}

// Centres the region on (x, y), as far as the image allows. A region loaded for this frame stays while
// the bead is within its slack, because on a GPU every move crosses the bus again.
BL_FN void keep_in_region(Team* team, float x, float y) {
  if (team->left >= 0 && off_centre_px(team, x, y) <= team->job.slack_px) return;
  const int left = region_start(team->bead.home_x, x, team->job.roi, team->job.width);
  const int top = region_start(team->bead.home_y, y, team->job.roi, team->job.height);
  if (left == team->left && top == team->top) return;
  team->left = left;
  team->top = top;
  team_load(team);
}

// How far a centred region would stick out of the image.
BL_FN float overhang_px(const Team* team, float x, float y) {
  const float column = x + (float)team->bead.home_x;
  const float row = y + (float)team->bead.home_y;
  const float across = least(column, (float)(team->job.width - 1) - column);
  const float down = least(row, (float)(team->job.height - 1) - row);
  return region_middle(team) - least(across, down);
}

// Beyond this, too much of the rings is missing to vouch for a position.
BL_FN bool too_near_edge(const Team* team, float x, float y) {
  return overhang_px(team, x, y) > 0.2f * (float)team->job.roi;
}

BL_FN Result lost_result() {
  const Result result = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, -1.0f, BL_LOST};
  return result;
}
