#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "shared/types.h"

namespace beadloop::kernels {

inline constexpr int kChunkBytes = 16;
inline constexpr int kMostGroupSize = 256;

/// Everything that one launch reads and writes. All pointers are the device's.
struct LaunchArguments {
  Job job;
  int bead_count;
  const Bead* beads;
  const float* splines;
  int splines_per_bead;
  const Guide* guides;
  int guides_per_bead;
  BeadState* states;
  const void* frame;  ///< its address and pitch are multiples of kChunkBytes
  int frame_pitch;    ///< in chunks
  int region_pitch;   ///< in chunks
  void* regions;      ///< one for each group, or null when a region fits in shared memory
  Result* results;
  int stamp;  ///< goes into the high bits of each status, so that the host sees each result arrive
};

inline constexpr int kStampShift = 8;

/// Fails if the program holds no code that this GPU can run.
cudaError_t probe_tracker();

/// The shared memory that a group needs besides its region.
std::size_t shared_table_bytes(const Job& job);

cudaError_t launch_tracker(const LaunchArguments& arguments, std::size_t pixel_bytes, int groups,
                           int group_size, cudaStream_t stream);

}  // namespace beadloop::kernels
