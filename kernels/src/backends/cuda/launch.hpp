#pragma once

#include <cstddef>

namespace beadloop::kernels {

/// A kernel that was compiled with the program, for cudaLaunchKernel. Its one argument is LaunchArguments.
const void* built_in_kernel(std::size_t pixel_bytes, bool by_fit, bool with_angles, bool room_is_shared);

/// The same for one of FrameLaunches::kKernelNames.
const void* frame_kernel(std::size_t index);

}  // namespace beadloop::kernels
