#include "backends/cuda/launch.hpp"
#include "backends/gpu/frame_arguments.h"

#define BL_FRAME_KERNEL(name)                                                                         \
  __global__ void __launch_bounds__(BL_TILE)                                                          \
      name(const __grid_constant__ FrameArguments a, const float* constants, const unsigned char* in, \
           float* out, float* across_carries, float* down_carries)
#define BL_TILE_MEMORY __shared__

namespace beadloop::kernels {

// clang-format off
#include "backends/cuda/group.cuh"
#include "backends/gpu/frame_filters.inl"
// clang-format on

const void* frame_kernel(std::size_t index) {
  const decltype(&run_pass) kernels[]{run_pass, shape_spectrum, sum_tiles, carry_states, filter_tiles};
  return reinterpret_cast<const void*>(kernels[index]);
}

}  // namespace beadloop::kernels
