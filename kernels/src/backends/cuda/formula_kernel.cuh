// The kernel that NVRTC builds around a user's formula.
#include "backends/cuda/prelude.cuh"

namespace beadloop::kernels {

using Pixel = BL_PIXEL;
#define BL_MAY_FILTER BL_FILTERED
#include "backends/cuda/kernel.inl"

extern "C" __global__ void __launch_bounds__(kMaxGroupSize)
    by_formula(const __grid_constant__ LaunchArguments arguments) {
  follow_beads<false, false>(arguments);
}

}  // namespace beadloop::kernels
