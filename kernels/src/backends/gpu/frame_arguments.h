// What the host and the kernels that filter whole frames agree on.
#ifndef BEADLOOP_GPU_FRAME_ARGUMENTS_H
#define BEADLOOP_GPU_FRAME_ARGUMENTS_H

#include "algorithm/passes.h"

BL_BEGIN_NAMESPACE

// Every group has BL_TILE members, and starts on a tile that is as wide.
BL_STRUCT(FrameArguments) {
  int width, height;  // of the output
  int in_pitch;       // in bytes
  int in_bytes;       // of a pixel
  int out_pitch;      // in floats
  int tiles_across, tiles_down;
  Pass pass;
  Recursion across, down;
  // If not 0, tiles need no carries, because they overlap by more than the response is long.
  int margin;
  int divides;
  Band band;
};

BL_END_NAMESPACE
#endif
