#include "cuda/launch.hpp"
#include "cuda/prelude.cuh"

#define BL_HAS_FORMULA(team) false
#define BL_FORMULA_CODE

namespace beadloop::kernels {

namespace u8 {
using Pixel = unsigned char;
#include "cuda/variants.inl"
}  // namespace u8

namespace u16 {
using Pixel = unsigned short;
#include "cuda/variants.inl"
}  // namespace u16

namespace f32 {
using Pixel = float;
#include "cuda/variants.inl"
}  // namespace f32

namespace {

// Each member moves a few chunks, and asks for all of them before it waits for one.
__global__ void gather(const Chunk* __restrict__ frame, Chunk* __restrict__ copy, unsigned char* wanted,
                       size_t chunks) {
  const size_t first = static_cast<size_t>(blockIdx.x) * kGatherChunks + threadIdx.x;
  constexpr int kEach = kGatherChunks / kMostGroupSize;
  bool needed[kEach];
  Chunk values[kEach];
  BL_UNROLL
  for (int k = 0; k < kEach; ++k) {
    const size_t i = first + k * kMostGroupSize;
    needed[k] = i < chunks && wanted[i / kLineChunks] != 0;
    if (needed[k]) values[k] = frame[i];
  }
  __syncwarp();
  BL_UNROLL
  for (int k = 0; k < kEach; ++k) {
    const size_t i = first + k * kMostGroupSize;
    if (needed[k]) copy[i] = values[k];
    if (needed[k] && i % kLineChunks == 0) wanted[i / kLineChunks] = 0;
  }
}

}  // namespace

const void* gather_kernel() {
  return reinterpret_cast<const void*>(gather);
}

const void* built_in_kernel(std::size_t pixel_bytes, bool by_fit, bool region_is_shared) {
  if (pixel_bytes == 1) return u8::variant(by_fit, region_is_shared);
  if (pixel_bytes == 2) return u16::variant(by_fit, region_is_shared);
  return f32::variant(by_fit, region_is_shared);
}

}  // namespace beadloop::kernels
