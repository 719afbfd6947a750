#pragma once

#include <cstddef>

namespace beadloop::kernels {

/// A kernel that was compiled with the program, for cudaLaunchKernel. Its one argument is LaunchArguments.
const void* built_in_kernel(std::size_t pixel_bytes, bool by_fit, bool region_is_shared);

/// The chunks of a frame that one group of kMostGroupSize looks after in gather_kernel().
inline constexpr int kGatherChunks = 1024;

/// Copies the lines that are wanted and clears their marks. Its arguments are the frame, the copy, the marks
/// and the frame's size in chunks, as a size_t.
const void* gather_kernel();

}  // namespace beadloop::kernels
