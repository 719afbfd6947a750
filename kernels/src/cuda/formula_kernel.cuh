// The kernel that NVRTC builds around a user's formula.
#include "cuda/prelude.cuh"

namespace beadloop::kernels {

using Pixel = BL_PIXEL;
#include "cuda/kernel.inl"

extern "C" __global__ void __launch_bounds__(kMostGroupSize) by_formula(const LaunchArguments arguments) {
  follow_beads(arguments, false, arguments.regions == nullptr);
}

}  // namespace beadloop::kernels
