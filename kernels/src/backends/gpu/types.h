// What a GPU's tracker and its host agree on. All pointers are the device's.
#ifndef BEADLOOP_GPU_TYPES_H
#define BEADLOOP_GPU_TYPES_H

#include "algorithm/passes.h"

BL_BEGIN_NAMESPACE

// A row of a blended template starts on a multiple of four knots, and has three more than it has pixels.
BL_FN int blended_pitch(int roi) {
  return (roi + 9) & -4;
}

// In floats: a blended template, and what follows it if a bead has an angle. That is the part that turns at
// one height, and then a 16-bit slope along the angle for each blended knot.
BL_FN int blended_floats(int roi) {
  return 2 * blended_pitch(roi) * (roi + 3);
}

BL_FN int turning_floats(int roi, int side) {
  return side * side + (blended_floats(roi) / 4 + 3) / 4 * 4;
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
