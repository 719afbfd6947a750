// All that the algorithm may ask of a back end. A back end defines these, and then includes the algorithm.
//
// A Team is whatever works on one bead together: a CPU thread or a GPU work group. All its members take the
// same path through the algorithm. Each member has some Lanes: a vector of floats on a CPU, and one float on
// a GPU. Lanes can be added, subtracted, multiplied and divided, and comparing them gives a Mask.
//
// A Team has these members:
//
//   job, bead   what to do, and for which bead
//   table       the bead's part of the tables, which never changes
//   memory      what the fit has learnt about the bead in earlier frames
//   scratch     room for this frame's work
//   left, top   the region's first pixel in the frame, or -1 before it is loaded
//   work        what the bead has cost in this frame, in passes over the region
//   by_rings    whether the bead is being fitted by its round image
//   may_turn    false if no bead has an angle. On a GPU it is a constant, so that such a kernel pays nothing
//
// These macros share out a loop among all the team's lanes:
//
//   BL_EACH_ROW(y, first, last), with BL_EACH_COLUMN(x, first, last) inside it
//   BL_EACH_ITEM(i, count)
//   BL_EACH_STRIP(strip, box)  a Strip is some rows of as many columns as a member has lanes. It starts a
//                              whole number of blocks below the box's top
//
// BL_EACH_BY_MEMBER(i, count) shares one out among the members. BL_HAS_FORMULA(team) is whether
// team_formula() may be called.
#if defined(BL_DIALECT_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_DIALECT_INL
#undef BL_DIALECT_INL
#else
#define BL_DIALECT_INL
#endif

#include "algorithm/types.h"

// Lanes.

BL_PRIMITIVE Lanes splat(float value);
BL_PRIMITIVE Lanes lane_numbers();
BL_PRIMITIVE float first_lane(Lanes a);
BL_PRIMITIVE Lanes mul_add(Lanes a, Lanes b, Lanes c);
// 0 where the mask is false.
BL_PRIMITIVE Lanes keep_if(Mask mask, Lanes a);
// Where `a` is NaN, these two give `b`.
BL_PRIMITIVE Lanes lanes_min(Lanes a, Lanes b);
BL_PRIMITIVE Lanes lanes_max(Lanes a, Lanes b);
BL_PRIMITIVE Lanes lanes_abs(Lanes a);
BL_PRIMITIVE Lanes lanes_sqrt(Lanes a);
BL_PRIMITIVE Lanes lanes_exp(Lanes a);
// Good to 12 bits.
BL_PRIMITIVE Lanes rough_reciprocal(Lanes a);

// Memory. A load may run up to 16 lanes past what it is wanted for.

BL_PRIMITIVE Lanes load_lanes(const BL_SCRATCH float* from);
BL_PRIMITIVE void store_lanes(BL_SCRATCH float* to, Lanes a);
BL_PRIMITIVE Lanes load_global(const BL_GLOBAL float* from);
BL_PRIMITIVE void store_global(BL_GLOBAL float* to, Lanes a);
BL_PRIMITIVE Lanes load_shorts(const BL_GLOBAL short* from);
// For the columns from `x` on, the values of their blocks in a row of blocks.
BL_PRIMITIVE Lanes load_by_block(const BL_GLOBAL float* row, int x);
// Each lane gets the sum, or the largest, of the next BL_BLOCK_PX values.
BL_PRIMITIVE Lanes block_sums(const BL_SCRATCH float* from);
BL_PRIMITIVE Lanes block_maxima(const BL_SCRATCH float* from);

// The team.

// Adds up each of at most BL_MAX_SUMS Lanes over the team. All members get the same bits.
BL_PRIMITIVE void team_totals(const Team* team, const Lanes* lanes, int count, float* totals);
// Makes what each member has written visible to all.
BL_PRIMITIVE void team_sync(const Team* team);
// True for just one member.
BL_PRIMITIVE bool team_leads(const Team* team);
// The user's formula and its derivatives.
BL_PRIMITIVE void team_formula(const Team* team, const float* parameters, Lanes x, Lanes y, Lanes* to);

// The region.

// Fetches the region at (left, top).
BL_PRIMITIVE void team_load(Team* team);
// Whether a pixel of it is at full scale.
BL_PRIMITIVE bool team_saturated(const Team* team);
// Its pixels from (x, y) to the right.
BL_PRIMITIVE Lanes team_pixels(const Team* team, int x, int y);
// The same for one row after another.
BL_PRIMITIVE RegionCursor region_cursor(const Team* team, int x, int y);
BL_PRIMITIVE Lanes next_pixels(RegionCursor* cursor);
// Its bilinear values at places inside it.
BL_PRIMITIVE Lanes team_interpolate(const Team* team, Lanes x, Lanes y);

// Drawing a template. A CPU does this in 16-bit integers, which is twice as fast; a GPU does it in floats.
// `detail` is one of BL_VALUE, BL_SLOPES, BL_CURVATURE and BL_ANGLE_SLOPE, and is the same in all three
// calls. The last two add Sample::last to the slopes: the Laplacian, or the slope along the angle over half
// the side.

// Blends four planes for the view's z, as far as the box needs, and adds the part that turns at the view's
// angle. It syncs the team before and after.
BL_PRIMITIVE void team_blend(Team* team, const View* view, Box box, int detail);
// Starts at the top of a strip of that box.
BL_PRIMITIVE Walker start_walk(Team* team, const View* view, Box box, Strip strip, int detail);
// The template at the next row of the strip.
BL_PRIMITIVE Sample next_sample(const View* view, Walker* walker, int detail);

#endif
