// The kernels that are compiled with the program, for one Pixel type.
#include "backends/cuda/kernel.inl"

// With fewer registers the fit spills, and takes half as long again.
template <bool kRoomIsShared>
__global__ void __launch_bounds__(kMaxGroupSize, 1)
    by_fit(const __grid_constant__ LaunchArguments arguments) {
  follow_beads<true, kRoomIsShared>(arguments, arguments.job);
}

__global__ void __launch_bounds__(kMaxGroupSize, 1)
    by_fit_with_angles(const __grid_constant__ LaunchArguments arguments) {
  follow_beads<true, false, true>(arguments, arguments.job);
}

__global__ void __launch_bounds__(kMaxGroupSize, 2)
    by_profile(const __grid_constant__ LaunchArguments arguments) {
  follow_beads<false, false>(arguments, arguments.job);
}

const void* variant(bool fit, bool with_angles, bool room_is_shared) {
  if (with_angles) return reinterpret_cast<const void*>(by_fit_with_angles);
  return reinterpret_cast<const void*>(fit ? (room_is_shared ? by_fit<true> : by_fit<false>) : by_profile);
}

#include "dialect/end_of_variant.h"
