// The shared code's primitives on a GPU, where each member of a group is a single lane.
// The prelude has defined bits_of, lanes_of, rough_reciprocal and rough_rsqrt.

typedef float Lanes;
typedef unsigned int Bits;
typedef bool Mask;

// clang-format off
BL_FN float splat(float value) { return value; }
BL_FN float first_lane(float value) { return value; }
BL_FN float total(float value) { return value; }
BL_FN float largest(float value) { return value; }
BL_FN float tile_columns() { return 0.0f; }
BL_FN float tile_rows() { return 0.0f; }
BL_FN float lane_numbers() { return 0.0f; }
BL_FN float mul_add(float a, float b, float c) { return a * b + c; }
BL_FN float keep_if(bool mask, float value) { return mask ? value : 0.0f; }
BL_FN float lanes_min(float a, float b) { return fmin(a, b); }
BL_FN float lanes_max(float a, float b) { return fmax(a, b); }
BL_FN float lanes_abs(float value) { return fabs(value); }
BL_FN float lanes_sqrt(float value) { return sqrt(value); }
BL_FN float lanes_exp(float value) { return exp(value); }
BL_FN float load_lanes(const BL_LOCAL float* from) { return *from; }
BL_FN float load_table(const BL_GLOBAL float* from) { return *from; }
BL_FN float load_table_tile(const BL_GLOBAL float* from, int pitch) { return *from; }
BL_FN void store_lanes(BL_LOCAL float* to, float value) { *to = value; }
BL_FN Bits splat_bits(Bits value) { return value; }
BL_FN Bits shift_up_16(Bits value) { return value << 16; }
BL_FN Bits shift_down_16(Bits value) { return value >> 16; }
// clang-format on
