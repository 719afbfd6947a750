// A region that follows its bead.
#if defined(BL_REGION_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_REGION_INL
#undef BL_REGION_INL
#else
#define BL_REGION_INL
#endif

#include "algorithm/scalars.inl"

// What loading a region costs, in passes over it.
#define BL_LOADING_WORK 0.25f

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
  team->work += BL_LOADING_WORK;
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

#endif
