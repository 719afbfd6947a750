// The data that host code and kernels exchange.
#ifndef BEADLOOP_ALGORITHM_TYPES_H
#define BEADLOOP_ALGORITHM_TYPES_H

#include "algorithm/fit/types.h"
#include "dialect/language.h"

BL_BEGIN_NAMESPACE

#define BL_VALID 1
#define BL_LOST 2
#define BL_POOR_FIT 4
#define BL_OUT_OF_RANGE 8
#define BL_AT_EDGE 16
#define BL_SATURATED 32
#define BL_CROWDED 64
#define BL_NO_Z 128
// These two are for the host alone. With the first, x and y are those of something that looks like this bead,
// if perhaps out of range. With the second they are those of a round object that a probe has seen.
#define BL_MATCHED 256
#define BL_SIGHTED 512
#define BL_STATUS_BITS 10

#define BL_FIT 0
#define BL_QI 1
#define BL_XCOR 2
#define BL_COM 3
#define BL_SYMMETRY 4
#define BL_GAUSS 5
#define BL_FORMULA 6

// How many sums a team adds up at once.
#define BL_MAX_SUMS 16
// Besides x and y.
#define BL_MAX_PARAMETERS 8
// A ring table has at most this many heights, and its rows are padded to BL_HEIGHTS_PITCH.
#define BL_MAX_HEIGHTS 129
#define BL_HEIGHTS_PITCH 144

// How many places the search for a missing bead goes round.
#define BL_SCOUT_PLACES 18

// Where the methods that work on profiles sample a bead: along four arms, at evenly spaced radii.
BL_STRUCT(Arms) {
  int radii;
  int pitch;  // radii, padded to whole vectors
  float first_px;
  float step_px;
  int angles;  // in each quadrant
  int band;    // rows or columns that a straight arm averages
};

// What all beads of a job share.
BL_STRUCT(Job) {
  int width;
  int height;
  float full_scale;
  int roi;
  float slack_px;  // how far a bead may be from its region's centre before the region moves
  // How many pixels share their noise, after smoothing. Chance then explains more.
  float grain;
  float max_sigma_px;  // no profile method vouches for a position with a larger error bar
  float max_sigma_z;   // where the rings are in doubt, no method vouches for a z with a larger one
  float misfit_scale;  // as in ErrorScale
  int z_intervals;     // z counts these. 0 without a calibration
  int method;          // BL_FIT without a calibration is quadrant interpolation, tuned for speed
  int iterations;
  Arms arms;
  FitLayout fit;
  int parameters;
  float start[BL_MAX_PARAMETERS];
};

BL_STRUCT(Bead) {
  long table;  // where its part of the tables starts, in floats
  int home_x;  // the origin of this bead's coordinates, which keeps floats precise on a large sensor
  int home_y;
  float reach_px;       // a bead found further than this from where it was is another bead
  float spike;          // a pixel that stands out by more than this is a fault of the sensor; 0 if unknown
  float z_low, z_high;  // the usable range
  float window_px;      // the search for its centre looks no further, since another bead is near
  int usable;
  int from_stack;  // a table from elsewhere suits it better at some heights than at others
  FitBead fit;
};

BL_STRUCT(Place) {
  float x, y;
};

// What a bead has learnt that tells it from other things. The host keeps a copy of its last sound state.
BL_STRUCT(Traits) {
  float reach_px;  // the bead's own, or less while something else is near
  // These are the usual values, or 0 until they have been seen. The first two are as in Centre.
  float strength;
  float asymmetry;
  float mismatch;  // the share of the rings' energy by which their round part differs from the calibration
};

// A trait that has been seen is no smaller.
#define BL_MIN_TRAIT 1e-6f

// What the host tells a bead, from what it knows of the whole field.
BL_STRUCT(Lead) {
  Place home;      // where the bead rests, now that the field has moved
  float reach_px;  // half the way to the next bead
  int serial;      // when it changes, the bead starts again from this place and with these traits
  Place start;
  Traits traits;
  int probing;  // whether to look at this place too, if the bead is missing
  Place probe;
  int retired;    // whether it has been taken from the list, so that nobody reads its findings
  int unused[2];  // CUDA fetches it in whole chunks
};

// What is carried from one frame to the next.
BL_STRUCT(History) {
  Estimate last;
  Traits traits;
  int misses;     // 0 while the bead is followed, else a count that picks where to look next
  int probation;  // for how many more frames it must pass for itself before it is valid again
  int serial;     // of the last lead that it took
  // From the centre of symmetry, which goes by the inner rings, to the position, which goes by all. An
  // intruder moves one more than the other.
  Place gap;
  float gap_sigma;  // its usual error bar, or 0 until it has been seen
  FitHistory fit;
};

BL_STRUCT(BeadState) {
  History history;
  float parameters[BL_MAX_PARAMETERS];
};

BL_STRUCT(Result) {
  float x, y, z;
  float sigma_x, sigma_y, sigma_z;
  float misfit;  // negative when unknown
  int status;
  float angle;
  float sigma_angle;  // 0 when the angle is unknown
};

// What the host gets of a bead in each frame.
BL_STRUCT(Finding) {
  Result result;
  Traits traits;
};

BL_FN bool fits_formula(int method) {
  return method == BL_GAUSS || method == BL_FORMULA;
}

BL_FN int min_int(int a, int b) {
  return a < b ? a : b;
}

BL_FN int max_int(int a, int b) {
  return a > b ? a : b;
}

BL_FN int clamp_int(int value, int low, int high) {
  return min_int(max_int(value, low), high);
}

// For any place on a sensor. The conversion alone would round towards 0.
BL_FN int floor_int(float value) {
  const int whole = (int)value;
  return (float)whole > value ? whole - 1 : whole;
}

// The first pixel of the region that is centred best on `centre` and lies inside the image.
BL_FN int region_start(int home, float centre, int roi, int image_size) {
  return clamp_int(home + floor_int(centre - 0.5f * (float)roi + 1.0f), 0, image_size - roi);
}

BL_END_NAMESPACE
#endif
