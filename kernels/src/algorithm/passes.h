// Filters as the kernels see them: passes over patches of an image. Beyond its edges an image repeats its
// outermost pixels.
#ifndef BEADLOOP_ALGORITHM_PASSES_H
#define BEADLOOP_ALGORITHM_PASSES_H

#include "algorithm/types.h"

BL_BEGIN_NAMESPACE

// Makes floats of any pixels, times a gain and plus an offset for each.
#define BL_POINT 0
#define BL_RESAMPLE 1
#define BL_CONVOLVE 2

// Sixteen filters make no more passes than this.
#define BL_MAX_PASSES 33
// Passes over a region take turns to write to this many patches.
#define BL_PATCHES 3
#define BL_MAX_SECTIONS 3
// A GPU runs a recursive filter on square tiles of this width, and other passes on runs of this many rows.
#define BL_TILE 64
#define BL_RUN 8
// No convolution is wider.
#define BL_MAX_TAPS 513
// Where there is less light, there is nothing to flatten.
#define BL_MIN_LIGHT 1e-20f

// A pass in which each pixel depends on a few near it. Arrays are given by where they start in the constants.
BL_STRUCT(Pass) {
  int kind;
  int in_width, in_height;
  int width, height;
  // How many input pixels an output pixel takes across and down, and where they start relative to it.
  int columns, rows;
  int left, top;
  // For a point pass its gains, or -1. For a convolution its weights, in the order of the input pixels. For
  // resampling, each output row or column has its first input one, and then `columns` weights.
  int weights;
  int offsets;  // or -1
  int pitch;    // of the gains and offsets
  int masked;   // whether a gain is 0
  int divides;  // whether the sums divide the image that the pass before this one was given
  float bias;
};

// Its last column and row belong to it.
BL_STRUCT(Rect) {
  int left, top, right, bottom;
};

// Some of an image's pixels. They are all that a pass will ask for, unless the image ends there.
BL_STRUCT(Patch) {
  const BL_GLOBAL unsigned char* pixels;
  int pitch;  // in bytes
  int bytes;  // of a pixel; only a point pass takes other pixels than floats
  Rect rect;
};

// One term of a recursive filter's response. Along a line, each pixel x takes the state (s, t) to
// (p * s + q * t + x, s + r * t). Floats keep their precision in this form, even with poles near 1.
BL_STRUCT(Section) {
  float p, q, r;
  // What the state from the pixels before adds to a pixel, and what that from the pixels after it does.
  float before_s, before_t, after_s, after_t;
  // The state after an endless run of ones.
  float steady_s, steady_t;
  // What a tile of zeros does to the state.
  float leap_ss, leap_st, leap_ts, leap_tt;
};

// A recursive filter along one axis. The two directions are added, not chained, so each knows its exact state
// at the border.
BL_STRUCT(Recursion) {
  int sections;
  float own;  // the weight of the pixel itself
  Section section[BL_MAX_SECTIONS];
};

// A Fourier filter passes scale / (1 + (shortest * f)^4) of the frequency f, times 1 less the same for the
// longest period. A period of 0 sets no limit.
BL_STRUCT(Band) {
  float shortest_px, longest_px;
  float scale;
};

// The input pixels that some output pixels need.
BL_FN Rect source_of(Pass pass, const BL_GLOBAL float* constants, Rect rect) {
  if (pass.kind == BL_RESAMPLE) {
    const BL_GLOBAL float* firsts = constants + pass.weights;
    const long step = pass.columns + 1;
    const Rect starts = {(int)firsts[step * rect.left], (int)firsts[step * rect.top],
                         (int)firsts[step * rect.right], (int)firsts[step * rect.bottom]};
    rect = starts;
  }
  const Rect source = {clamp_int(rect.left + pass.left, 0, pass.in_width - 1),
                       clamp_int(rect.top + pass.top, 0, pass.in_height - 1),
                       clamp_int(rect.right + pass.left + pass.columns - 1, 0, pass.in_width - 1),
                       clamp_int(rect.bottom + pass.top + pass.rows - 1, 0, pass.in_height - 1)};
  return source;
}

// The nearest row that the patch has, from its first column.
BL_FN const BL_GLOBAL unsigned char* patch_row(const Patch* patch, int y) {
  return patch->pixels +
         (long)(clamp_int(y, patch->rect.top, patch->rect.bottom) - patch->rect.top) * patch->pitch;
}

BL_FN float patch_pixel(const Patch* patch, int x, int y) {
  const BL_GLOBAL unsigned char* row = patch_row(patch, y);
  const int column = x - patch->rect.left;
  if (patch->bytes == 1) return (float)row[column];
  if (patch->bytes == 2) return (float)((const BL_GLOBAL unsigned short*)row)[column];
  return ((const BL_GLOBAL float*)row)[column];
}

BL_FN float gain_at(const Pass* pass, const BL_GLOBAL float* constants, int x, int y) {
  return pass->weights < 0 ? 1.0f : constants[pass->weights + y * pass->pitch + x];
}

BL_FN float offset_at(const Pass* pass, const BL_GLOBAL float* constants, int x, int y) {
  return pass->offsets < 0 ? 0.0f : constants[pass->offsets + y * pass->pitch + x];
}

// What a masked pixel becomes: the mean of those beside, above and below it that are not masked.
BL_FN float filling(const Pass* pass, const BL_GLOBAL float* constants, const Patch* in, int x, int y) {
  float sum = 0.0f;
  float count = 0.0f;
  BL_UNROLL
  for (int side = 0; side < 4; ++side) {
    const int u = clamp_int(x + (side < 2 ? 2 * side - 1 : 0), 0, pass->width - 1);
    const int v = clamp_int(y + (side < 2 ? 0 : 2 * side - 5), 0, pass->height - 1);
    const float gain = gain_at(pass, constants, u, v);
    const float value = patch_pixel(in, u, v) * gain + offset_at(pass, constants, u, v);
    sum += gain == 0.0f ? 0.0f : value;
    count += gain == 0.0f ? 0.0f : 1.0f;
  }
  return count > 0.0f ? sum / count : 0.0f;
}

BL_FN float flattened(float pixel, float light) {
  return light > BL_MIN_LIGHT ? pixel / light : 0.0f;
}

// For coefficient (x, y) of an image's spectrum.
BL_FN float band_response(Band band, int x, int y, int width, int height) {
  const float fx = (float)x / (float)width;
  const float fy = (float)(2 * y > height ? height - y : y) / (float)height;
  const float f2 = fx * fx + fy * fy;
  const float fine = band.shortest_px * band.shortest_px * f2;
  const float coarse = band.longest_px * band.longest_px * f2;
  const float high = band.longest_px > 0.0f ? coarse * coarse / (1.0f + coarse * coarse) : 1.0f;
  return band.scale * high / (1.0f + fine * fine);
}

// How a tracker gets its regions through the filters.
BL_STRUCT(RegionJob) {
  int passes;  // 0 without filters
  // Whether each frame is filtered as a whole first. The passes then only copy from the result.
  int whole_frames;
  // A patch has room for this many floats.
  int patch_floats;
  // The sensor, for telling saturation. Its column is step * the filtered one + origin, and so is its row.
  int width, height, bytes;
  float full_scale;
  float step, origin;
  // What the first filters do to each pixel of the sensor, and whether that is all there is to do.
  Pass point;
  int point_only;
};

// The pixels of the sensor that lie under some filtered ones.
BL_FN Rect sensor_rect(RegionJob job, Rect rect) {
  const float reach = 0.5f * job.step;
  const Rect under = {
      clamp_int((int)(job.step * (float)rect.left + job.origin - reach + 0.75f), 0, job.width - 1),
      clamp_int((int)(job.step * (float)rect.top + job.origin - reach + 0.75f), 0, job.height - 1),
      clamp_int((int)(job.step * (float)rect.right + job.origin + reach + 0.25f), 0, job.width - 1),
      clamp_int((int)(job.step * (float)rect.bottom + job.origin + reach + 0.25f), 0, job.height - 1)};
  return under;
}

BL_FN bool is_masked(RegionJob job, const BL_GLOBAL float* constants, int x, int y) {
  return job.point.masked != 0 && gain_at(&job.point, constants, x, y) == 0.0f;
}

BL_END_NAMESPACE
#endif
