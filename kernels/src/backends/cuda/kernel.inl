// The body of the CUDA kernel, for one Pixel type.
// clang-format off
#include "backends/gpu/algorithm.inl"
// clang-format on

// With no region yet, and no frame.
BL_FN Team team_for(const LaunchArguments& a, int bead, bool region_is_shared) {
  extern __shared__ Chunk shared[];
  Team team;
  team.job = a.job;
#ifdef BL_PARAMETERS
  team.job.method = BL_FORMULA;
  team.job.parameters = BL_PARAMETERS;
#endif
  team.bead = a.beads[bead];
  team.table = a.floats + static_cast<size_t>(bead) * a.floats_per_bead;
  team.guides = a.guides + static_cast<size_t>(bead) * a.guides_per_bead;
  team.left = -1;
  team.top = -1;
  team.saturated = false;
  team.filtering = &a.filtering;
  team.frame_pitch = a.frame_pitch;
  team.region_pitch = a.region_pitch;
  team.pieces = reinterpret_cast<Float4*>(shared);
  team.partial_sums = reinterpret_cast<float*>(team.pieces + a.job.terms * a.job.row_length);
  team.scratch = team.partial_sums + kPartialSums;
  team.region = region_is_shared ? reinterpret_cast<Chunk*>(team.scratch + a.scratch_floats)
                                 : static_cast<Chunk*>(a.regions) +
                                       static_cast<size_t>(blockIdx.x) * a.region_pitch * a.job.roi;
  return team;
}

BL_FN void turn_to_frame(Team* team, const LaunchArguments& a, Order order) {
  const Chunk* frame = static_cast<const Chunk*>(a.frames) + (order >> 32) * a.frame_chunks;
  team->source = {frame, a.lines, static_cast<unsigned>(order)};
  team->frame = a.copy ? static_cast<const Chunk*>(a.copy) : frame;
}

// The tables near the last z then arrive while the region does.
BL_FN void prefetch_tables(const Team* team, float z) {
  const int first = max(z_interval(team, z) - 1, 0);
  const int heights = min(3, team->job.z_intervals - first);
  const auto prefetch = [](const void* start, size_t bytes) {
    for (size_t at = 128 * threadIdx.x; at < bytes; at += 128 * blockDim.x)
      asm volatile("prefetch.global.L1 [%0];" : : "l"(static_cast<const char*>(start) + at));
  };
  prefetch(team->table + first * team->job.row_length, (heights + 3) * team->job.row_length * sizeof(float));
  prefetch(team->guides + first, (heights + 1) * sizeof(Guide));
}

// A function of its own, so that the registers that it spills are no burden on a bead that does not need it.
template <bool kByFit, bool kRegionIsShared>
__device__ __noinline__ void follow_in_full(const LaunchArguments& a, int bead, Order order, int left,
                                            int top, bool saturated) {
  Team team = team_for(a, bead, kRegionIsShared || (!kByFit && a.regions == nullptr));
  turn_to_frame(&team, a, order);
  team.left = left;
  team.top = top;
  team.saturated = saturated;
  BeadState state = a.states[bead];
  publish(a.results + bead, follow_bead(&team, &state, kByFit), static_cast<unsigned>(order));
  __syncthreads();
  // The fit has no parameters, and leaving them out spares it their registers.
  if (threadIdx.x == 0 && kByFit) a.states[bead].history = state.history;
  if (threadIdx.x == 0 && !kByFit) a.states[bead] = state;
}

// The other methods decide at run time where the region lies.
template <bool kByFit, bool kRegionIsShared>
BL_FN void follow_beads(const LaunchArguments& a) {
  Order order = a.first_order;
  bool served = false;
  for (int i = blockIdx.x;;) {
    // A resident kernel reads these while it waits.
    Team team = team_for(a, i, kRegionIsShared || (!kByFit && a.regions == nullptr));
    History history = a.states[i].history;
    if (served) order = next_order(a, order);
    if ((order & kStop) != 0) return;

    turn_to_frame(&team, a, order);
    if (kByFit) prefetch_tables(&team, history.last.z);
    await_turn(a, i, static_cast<unsigned>(order));
    keep_in_region(&team, history.last.x, history.last.y);
    end_turn(a, i, static_cast<unsigned>(order));
    Result result;
    if (kByFit && kRegionIsShared && follow_quickly(&team, &history, &result)) {
      publish(a.results + i, result, static_cast<unsigned>(order));
      if (threadIdx.x == 0) a.states[i].history = history;
    } else {
      follow_in_full<kByFit, kRegionIsShared>(a, i, order, team.left, team.top, team.saturated);
    }

    i += gridDim.x;
    served = i >= a.bead_count;
    if (served && a.doorbell == nullptr) return;
    if (served) i = blockIdx.x;
    __syncthreads();
  }
}
