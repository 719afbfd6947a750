// The OpenCL C 1.2 kernel. The host puts the settings in front of it, as macros.
#include "backends/gpu/types.h"

typedef BL_PIXEL Pixel;
typedef uint4 Chunk;
typedef uint2 HalfChunk;
typedef float2 Float2;
typedef float4 Float4;

#if BL_REGION_IS_LOCAL
#define BL_REGION __local
#else
#define BL_REGION __global
#endif
// The fit's scratch memory is larger than a group's own.
#if BL_BY_FIT
#define BL_SCRATCH __global
#else
#define BL_SCRATCH __local
#endif
#define BL_SHARED_BY_ALL(Type) Type
#define BL_ROW_MEMBERS (BL_GROUP_SIZE == 1 ? 1 : 8)
// A row for each sum, with a pitch that spreads the rows over the memory banks, and then the partial totals.
#define BL_SUMS_PITCH (BL_GROUP_SIZE + 1)
#define BL_PARTIAL_SUMS (BL_MAX_SUMS * BL_SUMS_PITCH + BL_GROUP_SIZE)

// clang-format off
BL_FN float native_reciprocal(float value) { return BL_GROUP_SIZE == 1 ? 1.0f / value : native_recip(value); }
BL_FN uint bits_of(float value) { return as_uint(value); }
BL_FN float lanes_of(uint value) { return as_float(value); }
BL_FN int group_index() { return (int)get_group_id(0); }
BL_FN int group_size() { return BL_GROUP_SIZE; }
BL_FN int group_member() { return BL_GROUP_SIZE == 1 ? 0 : (int)get_local_id(0); }
// clang-format on

// A CPU or an FPGA gives each bead one work item, and needs no barrier.
BL_FN void group_barrier() {
#if BL_GROUP_SIZE > 1
  barrier(CLK_LOCAL_MEM_FENCE | (BL_REGION_IS_LOCAL ? 0 : CLK_GLOBAL_MEM_FENCE));
#endif
}

BL_FN void global_barrier() {
#if BL_GROUP_SIZE > 1
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
}

// Replaces `count` values by their sums over the group, bit-identical in every member.
BL_FN void group_sums(float* values, int count, __local float* rows) {
#if BL_GROUP_SIZE > 1
  const int member = group_member();
  __local float* partial = rows + BL_MAX_SUMS * BL_SUMS_PITCH;
  BL_UNROLL
  for (int i = 0; i < BL_MAX_SUMS; ++i) {
    if (i < count) rows[i * BL_SUMS_PITCH + member] = values[i];
  }
  group_barrier();
  const int row = member % BL_MAX_SUMS;
  float sum = 0.0f;
  if (row < count) {
    BL_UNROLL
    for (int i = 0; i < BL_MAX_SUMS; ++i) sum += rows[row * BL_SUMS_PITCH + member - row + i];
  }
  partial[member] = sum;
  group_barrier();
  BL_UNROLL
  for (int i = 0; i < BL_MAX_SUMS; ++i) {
    if (i >= count) continue;
    values[i] = 0.0f;
    BL_UNROLL
    for (int part = 0; part < BL_GROUP_SIZE; part += BL_MAX_SUMS) values[i] += partial[part + i];
  }
#endif
}

BL_FN bool group_any(bool vote, __local float* rows) {
  float votes[BL_MAX_SUMS] = {vote ? 1.0f : 0.0f};
  group_sums(votes, 1, rows);
  return votes[0] > 0.0f;
}

// The whole frame is on the device before the kernel starts.
typedef int FrameSource;
#define fetch_rows(source, copy, pitch, first, last, top, rows) (void)(top)
#define bring_rows(source, copy, pitch, first, last, top, rows) (void)(top)
#define BL_MAY_FILTER BL_FILTERED

#include "backends/gpu/drawing.inl"
// The back end's primitives come first.
#include "algorithm/fit/follow.inl"
#include "algorithm/follow_by_profile.inl"
#include "algorithm/lead.inl"

__kernel __attribute__((reqd_work_group_size(BL_GROUP_SIZE, 1, 1))) void BL_KERNEL_NAME(
    const __global Job* job, int bead_count, const __global Bead* beads, const __global float* floats,
    const __global Lead* leads, __global BeadState* states, __global float* memory, __global float* scratches,
    int scratch_floats, int scratch_pitch, __global Chunk* regions, __global Finding* findings,
    const __global Chunk* frames, ulong frame_start, int frame_pitch
#if BL_FILTERED
    ,
    RegionJob region_job, const __global Pass* passes, const __global float* constants,
    __global float* patches, const __global float* filtered
#endif
) {
  __local float partial_sums[BL_PARTIAL_SUMS];
  Team team;
#if BL_BY_FIT
  team.scratch = scratches + get_group_id(0) * scratch_pitch;
  team.blended = (__global Float2*)(team.scratch + scratch_floats);
#else
  __local float scratch[BL_SCRATCH_FLOATS];
  team.scratch = scratch;
#endif
#if BL_REGION_IS_LOCAL
  __local Chunk region[BL_REGION_PITCH * BL_ROI];
  team.region = region;
#else
  team.region = regions + get_group_id(0) * (BL_REGION_PITCH * BL_ROI);
#endif
#if BL_FILTERED
  const Filtering filtering = {region_job, passes, constants, patches, filtered};
  team.filtering = &filtering;
#endif
  team.job = *job;
  // As constants, these let the compiler drop the other methods' code.
  team.job.roi = BL_ROI;
  team.job.method = BL_METHOD;
  team.job.parameters = BL_PARAMETERS;
  team.frame = frames + frame_start;
  team.frame_pitch = frame_pitch;
  team.source = 0;
  team.may_turn = BL_HAS_ANGLES != 0;
  team.region_pitch = BL_REGION_PITCH;
  team.partial_sums = partial_sums;

  for (int i = (int)get_group_id(0); i < bead_count; i += (int)get_num_groups(0)) {
    team.left = -1;
    team.top = -1;
    team.bead = beads[i];
    team.table = floats + team.bead.table;
    team.memory = memory + (size_t)i * team.job.fit.memory_floats;
    team.work = 0.0f;
    team.by_rings = false;
    team.lead = leads + i;
    BeadState state = states[i];
    take_lead(&team, &state.history);
#if BL_BY_FIT
    const Outcome outcome = follow_by_fit(&team, &state.history);
    learn_from_frame(&team, &state.history, outcome);
    const Result result = outcome.result;
#else
    const Result result = follow_by_profile(&team, &state);
#endif
    const Finding finding = finding_of(&team, &state.history, result);
    global_barrier();
    if (group_member() == 0) {
      states[i] = state;
      findings[i] = finding;
    }
  }
}
