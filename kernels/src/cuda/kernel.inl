// The body of the CUDA kernel, for one Pixel type.
// clang-format off
#include "gpu/team.inl"
#include "shared/tracker.inl"
// clang-format on

// Marks the lines of the region that the next frame will start with.
BL_FN void want_lines(const Team* team, Estimate last, unsigned char* wanted) {
  constexpr int kLinePixels = kLineChunks * BL_CHUNK_PIXELS;
  const Job& job = team->job;
  const int left = region_start(team->bead.home_x, last.x, job.roi, job.width);
  const int top = region_start(team->bead.home_y, last.y, job.roi, job.height);
  BL_EACH_ITEM(y, job.roi) {
    unsigned char* row = wanted + static_cast<size_t>(top + y) * (team->frame_pitch / kLineChunks);
    for (int line = left / kLinePixels; line <= (left + job.roi - 1) / kLinePixels; ++line) row[line] = 1;
  }
}

BL_FN void follow_beads(const LaunchArguments& a, bool by_fit, bool region_is_shared) {
  extern __shared__ Chunk shared[];
  Team team;
  team.job = a.job;
#ifdef BL_PARAMETERS
  team.job.method = BL_FORMULA;
  team.job.parameters = BL_PARAMETERS;
#endif
  team.frame = static_cast<const Chunk*>(a.frame);
  team.frame_pitch = a.frame_pitch;
  team.region_pitch = a.region_pitch;
  team.pieces = reinterpret_cast<Float4*>(shared);
  team.partial_sums = reinterpret_cast<float*>(team.pieces + a.job.terms * a.job.row_length);
  team.scratch = team.partial_sums + kPartialSums;
  team.region = region_is_shared ? reinterpret_cast<Chunk*>(team.scratch + a.scratch_floats)
                                 : static_cast<Chunk*>(a.regions) +
                                       static_cast<size_t>(blockIdx.x) * a.region_pitch * a.job.roi;

  for (int i = blockIdx.x; i < a.bead_count; i += gridDim.x) {
    team.bead = a.beads[i];
    team.table = a.floats + static_cast<size_t>(i) * a.floats_per_bead;
    team.guides = a.guides + static_cast<size_t>(i) * a.guides_per_bead;
    BeadState state = a.states[i];
    team.near_frame = static_cast<const Chunk*>(a.gathered);
    team.near_left =
        a.gathered ? region_start(team.bead.home_x, state.history.last.x, a.job.roi, a.job.width) : -1;
    team.near_top = region_start(team.bead.home_y, state.history.last.y, a.job.roi, a.job.height);
    const Result result = follow_bead(&team, &state, by_fit);
    if (a.wanted_lines) want_lines(&team, state.history.last, a.wanted_lines);
    __syncthreads();
    if (threadIdx.x == 0) {
      // The fit has no parameters, and leaving them out spares it their registers.
      if (by_fit) {
        a.states[i].history = state.history;
      } else {
        a.states[i] = state;
      }
      publish(a.results + i, result, a.stamp);
    }
  }
}
