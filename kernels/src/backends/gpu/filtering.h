// What a GPU's tracker needs in order to filter its regions. All pointers are the device's.
#ifndef BEADLOOP_GPU_FILTERING_H
#define BEADLOOP_GPU_FILTERING_H

#include "algorithm/passes.h"

#if !defined(__OPENCL_C_VERSION__)
namespace beadloop::kernels {
#endif

BL_STRUCT(Filtering) {
  RegionJob job;
  const BL_GLOBAL Pass* passes;
  const BL_GLOBAL float* constants;
  BL_GLOBAL float* patches;         // BL_PATCHES for each group
  const BL_GLOBAL float* filtered;  // the frame, if it was filtered as a whole
};

#if !defined(__OPENCL_C_VERSION__)
}  // namespace beadloop::kernels
#endif
#endif
