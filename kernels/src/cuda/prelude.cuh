// CUDA's primitives for gpu/team.inl.
#pragma once

#include "shared/types.h"

#define BL_LOCAL
#define BL_REGION
#define BL_UNROLL _Pragma("unroll")
#define BL_MOST_SUMS 16

namespace beadloop::kernels {

using Lanes = float;
using Bits = unsigned;
using Mask = bool;
using Chunk = uint4;
using Float4 = float4;

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

BL_FN float splat(float value) {
  return value;
}
BL_FN float mul_add(float a, float b, float c) {
  return fmaf(a, b, c);
}
BL_FN float lanes_max(float a, float b) {
  return fmaxf(a, b);
}
BL_FN float rough_reciprocal(float value) {
  return __fdividef(1.0f, value);
}
BL_FN float fast_rsqrt(float value) {
  return rsqrtf(value);
}
BL_FN float kept(bool mask, float value) {
  return mask ? value : 0.0f;
}
BL_FN Bits splat_bits(Bits value) {
  return value;
}
BL_FN Bits bits_of(float value) {
  return __float_as_uint(value);
}
BL_FN float lanes_of(Bits value) {
  return __uint_as_float(value);
}
BL_FN Bits shift_up_16(Bits value) {
  return value << 16;
}
BL_FN Bits shift_down_16(Bits value) {
  return value >> 16;
}
BL_FN int group_size() {
  return blockDim.x;
}
BL_FN int group_member() {
  __builtin_assume(threadIdx.x < 1024);
  return threadIdx.x;
}
BL_FN void group_barrier() {
  __syncthreads();
}
BL_FN bool group_any(bool vote, float*) {
  return __syncthreads_or(vote) != 0;
}

// Replaces `count` values by their sums over the group, bit-identical in every member.
// Each exchange halves the number of values that a lane still carries: 16 shuffles in place of 5 a value.
BL_FN void group_sums(float* values, int count, float* partial_sums) {
  const int lane = threadIdx.x % kWarp;
  BL_UNROLL
  for (int i = 0; i < BL_MOST_SUMS; ++i) values[i] = i < count ? values[i] : 0.0f;
  BL_UNROLL
  for (int half = BL_MOST_SUMS / 2; half > 0; half /= 2) {
    const bool upper = (lane & half) != 0;
    BL_UNROLL
    for (int i = 0; i < BL_MOST_SUMS / 2; ++i) {
      if (i < half) {
        const float given = upper ? values[i] : values[i + half];
        values[i] = (upper ? values[i + half] : values[i]) + __shfl_xor_sync(kWholeWarp, given, half);
      }
    }
  }
  float sum = values[0] + __shfl_xor_sync(kWholeWarp, values[0], BL_MOST_SUMS);
  if (blockDim.x > kWarp) {
    if (lane < BL_MOST_SUMS) partial_sums[threadIdx.x / kWarp * BL_MOST_SUMS + lane] = sum;
    __syncthreads();
    sum = 0.0f;
    for (int warp = 0; warp < blockDim.x / kWarp; ++warp)
      sum += partial_sums[warp * BL_MOST_SUMS + lane % BL_MOST_SUMS];
  }
  __syncthreads();
  BL_UNROLL
  for (int i = 0; i < BL_MOST_SUMS; ++i) {
    if (i < count) values[i] = __shfl_sync(kWholeWarp, sum, i);
  }
}

}  // namespace beadloop::kernels
