// The OpenCL C 1.2 kernels that filter whole frames.
// clang-format off
#include "backends/gpu/frame_arguments.h"

#define BL_FRAME_KERNEL(name)                                                                                \
  __kernel __attribute__((reqd_work_group_size(BL_TILE, 1, 1))) void name(                                   \
      FrameArguments a, const __global float* constants, const __global unsigned char* in, __global float* out, \
      __global float* across_carries, __global float* down_carries)
#define BL_TILE_MEMORY __local

BL_FN int group_index() { return (int)get_group_id(0); }
BL_FN int group_member() { return (int)get_local_id(0); }
BL_FN void group_barrier() { barrier(CLK_LOCAL_MEM_FENCE); }

#include "backends/gpu/frame_filters.inl"
// clang-format on
