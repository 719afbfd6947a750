// What the host and the CUDA kernel agree on. NVRTC compiles this too, so it includes no library.
#ifndef BEADLOOP_CUDA_ARGUMENTS_HPP
#define BEADLOOP_CUDA_ARGUMENTS_HPP

#include "shared/types.h"

namespace beadloop::kernels {

constexpr int kMostGroupSize = 256;
/// Floats of shared memory for adding up over a group.
constexpr int kPartialSums = kMostGroupSize / 32 * BL_MOST_SUMS;
constexpr int kStampShift = 8;
/// The bus moves host memory in lines of 64 bytes.
constexpr int kLineChunks = 4;

/// Everything that one launch reads and writes. All pointers are the device's.
struct LaunchArguments {
  Job job;
  int bead_count;
  const Bead* beads;
  const float* floats;
  int floats_per_bead;
  const Guide* guides;
  int guides_per_bead;
  int scratch_floats;
  BeadState* states;
  const void* frame;  ///< its address and pitch are whole chunks
  int frame_pitch;    ///< in chunks
  int region_pitch;   ///< in chunks
  void* regions;      ///< one for each group, or null when a region fits in shared memory
  /// If not null, a byte for each line of the frame, which is set when the next frame's regions need it.
  unsigned char* wanted_lines;
  /// If not null, the lines that were wanted of this frame, laid out like it.
  void* gathered;
  Result* results;
  int stamp;  ///< goes into the high bits of each status, so that the host sees each result arrive
};

}  // namespace beadloop::kernels
#endif
