// The data that host code and kernels exchange. This folder compiles as C++, as CUDA and as OpenCL C.
#ifndef BEADLOOP_ALGORITHM_TYPES_H
#define BEADLOOP_ALGORITHM_TYPES_H

#if defined(__OPENCL_C_VERSION__)
#define BL_FN static inline
#define BL_RARE_FN static
#define BL_APART_FN static __attribute__((noinline))
#define BL_GLOBAL __global
#define BL_LOCAL __local
#define BL_UNROLL _Pragma("unroll")
#define BL_NO_UNROLL _Pragma("unroll 1")
#define BL_STRUCT(name)     \
  typedef struct name name; \
  struct name
#else
#if defined(__CUDACC__)
#define BL_FN __device__ __forceinline__
#define BL_RARE_FN BL_FN
#define BL_APART_FN static __device__ __noinline__
#define BL_UNROLL _Pragma("unroll")
#define BL_NO_UNROLL _Pragma("unroll 1")
#else
#define BL_FN inline __attribute__((always_inline))
#define BL_RARE_FN inline __attribute__((noinline))
#define BL_UNROLL
#endif
#define BL_GLOBAL
#define BL_LOCAL
#define BL_STRUCT(name) struct name
namespace beadloop::kernels {
#endif

#define BL_VALID 1
#define BL_LOST 2
#define BL_POOR_FIT 4
#define BL_OUT_OF_RANGE 8
#define BL_AT_EDGE 16
#define BL_SATURATED 32
#define BL_CROWDED 64
#define BL_NO_Z 128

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

// The radial term of a bead's image, and then a pair of angular ones for each order that it has.
#define BL_MAX_TERMS 9
// The angular terms fade out within about this many knots of the centre, where the angle is undefined.
#define BL_ANGULAR_CORE 2.0f
// A backdrop has a border of ones, as wide as the widest tile of pixels.
#define BL_BACKDROP_BORDER 4

// Adding this to a small float rounds it to an integer, which is then in the low bits of the sum.
#define BL_ROUNDER 12582912.0f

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
  int z_intervals;     // 0 without a calibration
  int row_length;      // of the spline table
  float knots_per_px;
  int terms;       // the most that any bead has
  int block_px;    // the careful fit weighs pixels in square blocks of this size
  int blocks;      // across a region
  int map_length;  // of a map with a value for each block, a blank border, and room for a vector to overrun
  int method;      // BL_FIT without a calibration is quadrant interpolation, tuned for speed
  int iterations;
  Arms arms;
  int parameters;
  float start[BL_MAX_PARAMETERS];
};

// The normal matrix of a fit over the pixels within radius_px, inverted, for a contrast of 1.
// For a centred bead it splits into the blocks (x, tilt), the same again for y, and (z, level, contrast).
BL_STRUCT(Disc) {
  float xx, xt, tt;
  float zz, zl, zc, ll, lc, cc;
  float energy;    // of the rings: the weighted sum of squares that a flat image would leave
  float sharp_xy;  // a step s changes the image by the fraction sharp * s^2 of that energy
  float sharp_z;
  // Rings that are s px off centre look blurred. The fit then finds z, level and contrast off by s^2 times
  // these, and s itself off by the fraction s^2 * blur_xy.
  float blur_xy, blur_z, blur_level, blur_contrast;
  float radius_px;
  float pixels;
  float systematic;  // what calibration left beyond noise, per pixel, for a contrast of 1
};

// The fit first settles on the small core disc, so that one pass over the whole region is enough.
BL_STRUCT(Guide) {
  Disc core;
  Disc whole;
};

BL_STRUCT(Bead) {
  int home_x;  // the origin of this bead's coordinates, which keeps floats precise on a large sensor
  int home_y;
  float reach_px;    // a bead found further than this from where it was is another bead
  float level;       // mean intensity in the calibration
  float noise_gain;  // 0 for an imported table, which knows neither the noise nor the contrast
  float noise_offset;
  float spike;          // a pixel that stands out by more than this is a fault of the sensor; 0 if unknown
  float z_low, z_high;  // the usable range
  float window_px;      // the search for its centre looks no further, since another bead is near
  int terms;
  // Where in this bead's table its angular terms and its backdrop start, or 0 if it has none.
  int angular;
  int backdrop;
  int usable;
};

// The model of a pixel is level + contrast * (P - 1) + (tilt_x * u + tilt_y * v) * P. P(r, z) is the table,
// scaled so that it averages 1 and is proportional to a pixel's variance; u and v count from the region's
// centre. x and y count from the bead's home, and z is in spline intervals.
BL_STRUCT(Estimate) {
  float x, y, z;
  float level, contrast, tilt_x, tilt_y;
  float blur;   // the careful fit adds this much of the Laplacian of P
  float noise;  // a pixel's variance as last seen, for a calibration that does not know it
};

// What is carried from one frame to the next.
BL_STRUCT(History) {
  Estimate last;
  // How far the careful fit tends to end from where the core led it.
  float lead_x, lead_y, lead_z, lead_level, lead_contrast;
  float usual;     // the recent misfit or, without a calibration, the recent strength of the rings
  float clean;     // a misfit at which the careful fit found nothing to leave out
  float reach_px;  // the bead's own, or less while something else is near
  int disturbed;   // whether the last frame needed the careful fit
  int misses;      // 0 while the bead is followed, else a count that picks where to look next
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
};

// One pass of the fit over a region. Lengths are in radial knots, from the region's first pixel.
BL_STRUCT(FitPass) {
  float x, y, radius;
  float offset, light, tilt_x, tilt_y;  // pixel = offset + (light + tilt_x * dx + tilt_y * dy) * P
  int whole;                            // else only the sums that a step of the core needs are wanted
};

// The four spline coefficients that shape one interval weigh in with these.
BL_STRUCT(Weights) {
  float w0, w1, w2, w3;
};

BL_FN Weights spline_weights(float t) {
  const float s = 1.0f - t;
  const Weights w = {s * s * s * (1.0f / 6), (0.5f * t - 1.0f) * t * t + 2.0f / 3,
                     (0.5f * s - 1.0f) * s * s + 2.0f / 3, t * t * t * (1.0f / 6)};
  return w;
}

BL_FN Weights spline_slopes(float t) {
  const float s = 1.0f - t;
  const Weights w = {-0.5f * s * s, (1.5f * t - 2.0f) * t, (2.0f - 1.5f * s) * s, 0.5f * t * t};
  return w;
}

BL_FN bool fits_formula(int method) {
  return method == BL_GAUSS || method == BL_FORMULA;
}

BL_FN int clamp_int(int value, int low, int high) {
  const int raised = value > low ? value : low;
  return raised < high ? raised : high;
}

// The first pixel of the region that is centred best on `centre` and lies inside the image.
BL_FN int region_start(int home, float centre, int roi, int image_size) {
  // The offset makes the conversion round down for any centre on a sensor.
  const int wanted = home + (int)(centre - 0.5f * (float)roi + 32769.0f) - 32768;
  const int last = image_size - roi;
  if (wanted < 0) return 0;
  return wanted < last ? wanted : last;
}

#if !defined(__OPENCL_C_VERSION__)
}  // namespace beadloop::kernels
#endif
#endif
