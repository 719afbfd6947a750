// The CUDA kernel for one Pixel type.
// clang-format off
#include "gpu/team.inl"
#include "shared/tracker.inl"
// clang-format on

template <bool kRegionIsShared>
__global__ void __launch_bounds__(kMostGroupSize, 2) track(const LaunchArguments a) {
  extern __shared__ Chunk shared[];
  const int region_chunks = a.region_pitch * a.job.roi;
  Team team;
  team.job = a.job;
  team.frame = static_cast<const Chunk*>(a.frame);
  team.frame_pitch = a.frame_pitch;
  team.region_pitch = a.region_pitch;
  team.pieces = reinterpret_cast<Float4*>(shared);
  team.partial_sums = reinterpret_cast<float*>(team.pieces + a.job.row_length);
  team.region = kRegionIsShared
                    ? reinterpret_cast<Chunk*>(team.partial_sums + kPartialSums)
                    : static_cast<Chunk*>(a.regions) + static_cast<size_t>(blockIdx.x) * region_chunks;

  for (int i = blockIdx.x; i < a.bead_count; i += gridDim.x) {
    team.bead = a.beads[i];
    team.table = a.splines + static_cast<size_t>(i) * a.splines_per_bead;
    team.guides = a.guides + static_cast<size_t>(i) * a.guides_per_bead;
    BeadState state = a.states[i];
    const Result result = follow_bead(&team, &state);
    __syncthreads();
    if (threadIdx.x == 0) {
      a.states[i] = state;
      publish(a.results + i, result, a.stamp);
    }
  }
}
