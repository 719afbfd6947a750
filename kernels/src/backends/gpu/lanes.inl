// The dialect's Lanes on a GPU, where each member of a group is a single lane. The prelude has defined
// native_reciprocal.
#if defined(BL_GPU_LANES_INL) == defined(BL_VARIANT_TOGGLE)
#ifdef BL_GPU_LANES_INL
#undef BL_GPU_LANES_INL
#else
#define BL_GPU_LANES_INL
#endif

#include "algorithm/types.h"

typedef float Lanes;
typedef unsigned int Bits;
typedef bool Mask;

// clang-format off
BL_FN float splat(float value) { return value; }
BL_FN float first_lane(float value) { return value; }
BL_FN float lane_numbers() { return 0.0f; }
BL_FN float mul_add(float a, float b, float c) { return a * b + c; }
BL_FN float keep_if(bool mask, float value) { return mask ? value : 0.0f; }
BL_FN float lanes_min(float a, float b) { return fmin(a, b); }
BL_FN float lanes_max(float a, float b) { return fmax(a, b); }
BL_FN float rough_reciprocal(float value) { return native_reciprocal(value); }
BL_FN float lanes_abs(float value) { return fabs(value); }
BL_FN float lanes_sqrt(float value) { return sqrt(value); }
BL_FN float lanes_exp(float value) { return exp(value); }
BL_FN float load_lanes(const BL_SCRATCH float* from) { return *from; }
BL_FN void store_lanes(BL_SCRATCH float* to, float value) { *to = value; }
BL_FN float load_global(const BL_GLOBAL float* from) { return *from; }
BL_FN void store_global(BL_GLOBAL float* to, float value) { *to = value; }
BL_FN float load_shorts(const BL_GLOBAL short* from) { return (float)*from; }
BL_FN float load_by_block(const BL_GLOBAL float* row, int x) { return row[x / BL_BLOCK_PX]; }
// clang-format on

BL_FN float block_sums(const BL_SCRATCH float* from) {
  const Float4 four = *(const BL_SCRATCH Float4*)from;
  return (four.x + four.y) + (four.z + four.w);
}

BL_FN float block_maxima(const BL_SCRATCH float* from) {
  const Float4 four = *(const BL_SCRATCH Float4*)from;
  return fmax(fmax(four.x, four.y), fmax(four.z, four.w));
}

#endif
