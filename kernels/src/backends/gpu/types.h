// What a GPU's tracker and its host agree on. All pointers are the device's.
#ifndef BEADLOOP_GPU_TYPES_H
#define BEADLOOP_GPU_TYPES_H

#include "algorithm/passes.h"

BL_BEGIN_NAMESPACE

// A row of a blended template starts on a multiple of four knots, and has three more than it has pixels.
BL_FN int blended_pitch(int roi) {
  return (roi + 9) & -4;
}

BL_STRUCT(Filtering) {
  RegionJob job;
  const BL_GLOBAL Pass* passes;
  const BL_GLOBAL float* constants;
  BL_GLOBAL float* patches;         // BL_PATCHES for each group
  const BL_GLOBAL float* filtered;  // the frame, if it was filtered as a whole
};

BL_END_NAMESPACE
#endif
