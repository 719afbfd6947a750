// CUDA's primitives for gpu/team.inl.
#include "backends/cuda/arguments.hpp"

#define BL_REGION
#define BL_SHARED_BY_ALL(Type) const Type&
#define BL_ROW_MEMBERS 8

namespace beadloop::kernels {

using Chunk = uint4;
using HalfChunk = uint2;
using Float2 = float2;
using Float4 = float4;

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

BL_FN float native_reciprocal(float value) {
  return __fdividef(1.0f, value);
}
BL_FN unsigned bits_of(float value) {
  return __float_as_uint(value);
}
BL_FN float lanes_of(unsigned value) {
  return __uint_as_float(value);
}
#include "backends/cuda/group.cuh"

BL_FN void global_barrier() {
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
  for (int half = BL_MAX_SUMS / 2; half > 0; half /= 2) {
    const bool upper = (lane & half) != 0;
    BL_UNROLL
    for (int i = 0; i < BL_MAX_SUMS / 2; ++i) {
      if (i < half) {
        const float given = upper ? values[i] : values[i + half];
        values[i] = (upper ? values[i + half] : values[i]) + __shfl_xor_sync(kWholeWarp, given, half);
      }
    }
  }
  float sum = values[0] + __shfl_xor_sync(kWholeWarp, values[0], BL_MAX_SUMS);
  if (blockDim.x > kWarp) {
    if (lane < BL_MAX_SUMS) partial_sums[threadIdx.x / kWarp * BL_MAX_SUMS + lane] = sum;
    __syncthreads();
    sum = 0.0f;
    BL_UNROLL
    for (int warp = 0; warp < kMaxGroupSize / kWarp; ++warp) {
      if (warp * kWarp < blockDim.x) sum += partial_sums[warp * BL_MAX_SUMS + lane % BL_MAX_SUMS];
    }
  }
  __syncthreads();
  BL_UNROLL
  for (int i = 0; i < BL_MAX_SUMS; ++i) {
    if (i < count) values[i] = __shfl_sync(kWholeWarp, sum, i);
  }
}

// Has some memory brought into the second-level cache, and does not wait for it.
BL_FN void prefetch(const void* start, int bytes) {
  constexpr int kLineBytes = 128;
  for (int at = kLineBytes * threadIdx.x; at < bytes; at += kLineBytes * blockDim.x)
    asm volatile("prefetch.global.L2 [%0];" : : "l"(static_cast<const char*>(start) + at));
}

BL_FN unsigned with_trait(float sigma, float trait) {
  const int rounded =
      static_cast<int>(bits_of(fmaxf(trait, 0.0f)) + (1U << (kTraitShift - 1))) >> kTraitShift;
  return (bits_of(sigma) & ~kTraitMask) | clamp_int(rounded - kTraitOrigin, 0, kTraitMask);
}

BL_FN void publish(Parcel* place, const Finding& finding, unsigned sequence) {
  const Result& result = finding.result;
  const unsigned stamp = sequence & kStampMask;
  const unsigned status =
      static_cast<unsigned>(finding.traits.reach_px / kReachUnitPx) << BL_STATUS_BITS | result.status;
  const Traits& traits = finding.traits;
  const Chunk half =
      threadIdx.x == 0
          ? Chunk{bits_of(result.x), bits_of(result.y), bits_of(result.z), status << kStampBits | stamp}
          : Chunk{with_trait(result.sigma_x, traits.strength), with_trait(result.sigma_y, traits.asymmetry),
                  with_trait(result.sigma_z, traits.mismatch),
                  (bits_of(result.misfit) & ~kStampMask) | stamp};
  if (threadIdx.x < 2) __stwt(reinterpret_cast<Chunk*>(place) + threadIdx.x, half);
}

BL_FN void publish_angle(AngleParcel* place, const Result& result, unsigned sequence) {
  if (threadIdx.x == 0)
    __stwt(reinterpret_cast<Chunk*>(place),
           Chunk{bits_of(result.angle), bits_of(result.sigma_angle), sequence, 0});
}

#include "backends/cuda/bus.cuh"

}  // namespace beadloop::kernels
