// The data of the default method, which fits a learnt image to the pixels. docs/method.md explains it.
//
// A pixel is modelled as level - contrast + gain * (contrast + tilt_x * u + tilt_y * v) * P. P is 1 plus the
// templates of the bead and of its neighbours, and is proportional to the pixel's variance. The gain is that
// pixel's own, and u and v count from the region's centre.
#ifndef BEADLOOP_ALGORITHM_FIT_TYPES_H
#define BEADLOOP_ALGORITHM_FIT_TYPES_H

#include "dialect/language.h"

BL_BEGIN_NAMESPACE

// The unknowns. A pass solves for those up to the contrast, up to the tilts, or for all. A bead with an angle
// has that in place of the blur, and in every pass.
#define BL_X 0
#define BL_Y 1
#define BL_Z 2
#define BL_LEVEL 3
#define BL_CONTRAST 4
#define BL_TILT_X 5
#define BL_TILT_Y 6
#define BL_BLUR 7
#define BL_ANGLE 7
#define BL_CORE_UNKNOWNS 5
#define BL_WHOLE_UNKNOWNS 7
#define BL_UNKNOWNS 8

// Element (i, j <= i) of a packed symmetric matrix, and element (i, j) for any order.
#define BL_PACKED(i, j) ((i) * ((i) + 1) / 2 + (j))
#define BL_EITHER(i, j) ((i) < (j) ? BL_PACKED(j, i) : BL_PACKED(i, j))

// The residual is watched, and pixels are weighed, in square blocks of this size.
#define BL_BLOCK_PX 4
// More would cost more time than they give precision. The block weights deal with any others.
#define BL_MAX_NEIGHBOURS 3
// There is a guide for each knot along z, and one between.
#define BL_GUIDES_PER_KNOT 2
// P divides the residuals, so it must stay positive.
#define BL_MIN_P 0.01f
// Gains are stored in the tables as their difference from 1, in this unit.
#define BL_GAIN_UNIT (1.0f / 8192)
// Adding some of its second derivative to a cubic B-spline gives four taps that shift an image better
// (O-MOMS; Blu, Thévenaz and Unser, 2001). Their 1/42 is best for very smooth images. This much is better for
// rings of three or four pixels, and costs smooth ones nothing that can be measured.
#define BL_OMOMS (1.0f / 22)

// Slopes along z are drawn at half their size, which keeps their taps below 1 beyond the ends of the range.
#define BL_Z_SLOPE_SCALE 2.0f

// A bead that is not valid earns this much work in each frame, in passes over the region. A tracked one costs
// about 2. It can save up for one thorough search, and a valid frame restores those savings.
#define BL_CREDIT_PER_FRAME 4.0f
#define BL_MAX_CREDIT 24.0f

// A step leaves about 3% of itself, which for so many error bars is half of one.
#define BL_MAX_LAST_ERROR_BARS 16.0f

// How much of a template to work out at each pixel.
#define BL_VALUE 0
#define BL_SLOPES 1
#define BL_CURVATURE 2
#define BL_ANGLE_SLOPE 3

// The part of an image that turns is drawn at the knots up to this far beyond the disc that is fitted.
#define BL_TURNING_MARGIN_PX 3

// Pixels or knots. Its last column and row belong to it.
BL_STRUCT(Box) {
  int left, top, right, bottom;
};

BL_STRUCT(Strip) {
  int x, top, bottom;
};

// The sizes that follow from the region's.
BL_STRUCT(FitLayout) {
  int side;        // of a template's planes. The bead is at knot side / 2
  int core_px;     // the first passes use a square of this size
  int blocks;      // across a region
  int map_pitch;   // of a map with a value for each block. It has a border, and room for a vector to overrun
  int map_length;  // in whole vectors
  int gains_side;  // of the map of the sensor's gains around a bead
  int pitch;       // of an image of the region, in whole vectors
  int has_neighbours;
  int has_angles;
  int memory_floats;  // for each bead
};

// A learnt image: a cubic spline in x, y and z with 16-bit coefficients, as [z][y][x]. Arrays are given by
// where they start in the bead's table.
BL_STRUCT(Template) {
  int planes;
  int guides;  // for a pass over the core or, for a neighbour, over its strongest part
  int intervals;
  float knots_per_z;
  float unit;       // of the coefficients, in P
  float last_unit;  // of the slope along the last unknown, as it is drawn
  Box support;      // the knots that are worth drawing
  Box fitted;       // for a neighbour, the knots that its guides are for
};

// A template of the bead itself.
BL_STRUCT(OwnImage) {
  Template image;
  int whole_guides;
  int block_energies;  // a map of the rings' energy, for each knot along z. It is negative in the border
  float radius_px;     // pixels further out than this are not fitted; 0 if it fills the region
};

// What a pass needs to know besides its sums, at one height and for a contrast of 1.
BL_STRUCT(Guide) {
  float inverse[BL_PACKED(BL_UNKNOWNS, 0)];  // of the normal matrix
  // A template that is s px off centre looks blurred, which moves the solution by s^2 times these.
  float off_centre[BL_CORE_UNKNOWNS];
  float energy;    // of the rings: the chi2 that a flat image would leave
  float sharp_xy;  // a step s changes the image by the fraction sharp * s^2 of that energy
  float sharp_z;
  float sharp_angle;
  float turning_share;  // of that energy, in the part that turns
  float peak;           // the template's largest size
  float systematic;     // what calibration left beyond noise, per pixel
  // The share of the energy by which the image differs from that at the nearer end of the template.
  float to_end;
  // How fast the slope along z changes near here: |P''| / |P'|^2, for rings of unit energy.
  float bend_z;
  // The sum of the coefficients in the core, and their sum of squares about the mean.
  float knot_sum, knot_squares;
};

// Where a bead's round image lies from the bead as it was in its stack, at one knot along z.
BL_STRUCT(RoundOffset) {
  float x, y, z;
  float sigma;  // how far a turn may move it in x and y
};

// What the fit knows of one bead.
BL_STRUCT(FitBead) {
  float level;       // mean intensity in the calibration
  float noise_gain;  // 0 for an imported table, which knows neither the noise nor the contrast
  float noise_offset;
  float z_margin;      // how far z may leave the calibrated range while iterating
  float min_variance;  // of the template over a region, at its faintest height
  float x, y;          // where it was in the calibration
  // All of its image, or for a bead with an angle the part that does not turn.
  OwnImage own;
  // Its mean over all angles, which has no intervals if the bead is round. A bead with an angle is sought by
  // this, and any other is fitted by it while it is turned.
  OwnImage round;
  int round_offsets;
  // The planes of the part that turns, or 0 if it has no angle. They are like those of `own`, but their
  // spline gives coefficients and not values.
  int turning;
  float core_radius_px;       // a bead with an angle has a disc for its core
  float max_last_error_bars;  // how long a step its guides can be trusted for
  int stack_gains;            // the map of gains as the calibration learnt it
  int neighbours;
  int neighbour_templates;
};

// x and y count from the bead's home, and z is in the job's intervals.
BL_STRUCT(Estimate) {
  float x, y, z;
  float level, contrast, tilt_x, tilt_y;
  float blur;   // this much of the template's Laplacian is added to it, in px^2
  float noise;  // a pixel's variance as last seen, for a calibration that does not know it
  float angle;  // from +x towards +y, within about half a turn of 0
};

BL_STRUCT(FitHistory) {
  float seen_x, seen_y;  // where a missing bead seemed to be
  float credit;          // what it may still spend on being sought, in passes over the region
  float usual_misfit;    // in recent frames
  int status;            // of the last frame that it was looked at in
  int weighted;          // whether its memory holds block weights. Otherwise they are all 1
  int blurred;           // whether the last frame showed a sign of blur
  int turned;            // whether it is fitted by its round image
  float tested_misfit;   // with which it was last tested for a turn
  float spin;            // by how much its angle has grown in each of its recent frames
  int valid_frames;
  int gains_x, gains_y;  // how far its map of gains has moved since the calibration
  int started;           // whether its memory has been set up
};

// A neighbour's template is drawn in the bead's own grid. So x and y are where the bead would be if it had
// moved with the neighbour since the calibration.
BL_STRUCT(Neighbour) {
  float x, y, z;
  float amplitude;  // 1 as in the calibration, and 0 once it has gone
  float mean_x, mean_y;
  float misses;  // how many frames it has fitted badly for
  float unused;
};

// Four coefficients c0 to c3 give a * (c1 - c0) + b * (c2 - c1) + c * (c3 - c2). A value is c1 more.
BL_STRUCT(Taps) {
  float a, b, c;
};

BL_STRUCT(AxisTaps) {
  Taps value, slope, bend;
};

// A template at one place in the region.
BL_STRUCT(View) {
  const BL_GLOBAL short* planes;  // the first of four
  int column, row;                // the first of the knots that the region's first pixel needs
  AxisTaps x, y, z;
  float radius_px;  // as in OwnImage
  // How many coefficients further on the part that turns lies, or 0, and the angle that it is drawn at.
  int turning;
  float cosine, sine;
};

// The taps at `t` of the way through an interval, with `bend` times the second derivative added.
BL_FN AxisTaps taps_at(float t, float bend) {
  const float s = 1.0f - t;
  const float first = s * s * s * (1.0f / 6);
  const float second = (0.5f * t - 1.0f) * t * t + 2.0f / 3;
  const AxisTaps taps = {
      {-first - bend * s, 1.0f - first - second + bend * (s - t), t * t * t * (1.0f / 6) + bend * t},
      {0.5f * s * s + bend, 0.5f + s * t - 2.0f * bend, 0.5f * t * t + bend},
      {-s, s - t, t}};
  return taps;
}

// A pass may read so many rows beyond the map of gains.
#define BL_ROWS_READ_AHEAD 2

// A bead's memory holds its gains, a row of ones, its block weights and its neighbours.
BL_FN int ones_at(FitLayout layout) {
  return layout.gains_side * layout.gains_side;
}

BL_FN int weights_at(FitLayout layout) {
  return ones_at(layout) + layout.pitch;
}

BL_FN int neighbours_at(FitLayout layout) {
  return weights_at(layout) + layout.map_length;
}

// The scratch memory holds the sum and the largest of the squared residuals in each column of each block, two
// maps of the blocks, and the image that the template is added to.
BL_FN int peaks_at(FitLayout layout) {
  return BL_BLOCK_PX * layout.map_length;
}

BL_FN int excesses_at(FitLayout layout) {
  return 2 * peaks_at(layout);
}

BL_FN int new_weights_at(FitLayout layout) {
  return excesses_at(layout) + layout.map_length;
}

BL_FN int backdrop_at(FitLayout layout) {
  return new_weights_at(layout) + layout.map_length;
}

BL_FN int block_index(FitLayout layout, int column, int row) {
  return (row + 1) * layout.map_pitch + column + 1;
}

BL_END_NAMESPACE
#endif
