// The body of the CUDA kernel, for one Pixel type.
#include "backends/gpu/drawing.inl"
// The back end's primitives come first.
#include "algorithm/fit/follow.inl"
#include "algorithm/follow_by_profile.inl"
#include "algorithm/lead.inl"

// In registers it would crowd out the fit's sums, which makes a bead a sixth slower.
BL_FN const Bead& fetch_bead(const Bead* from) {
  __shared__ Bead bead;
  for (int word = threadIdx.x; word < sizeof(Bead) / sizeof(int); word += blockDim.x)
    reinterpret_cast<int*>(&bead)[word] = reinterpret_cast<const int*>(from)[word];
  __syncthreads();
  return bead;
}

// With no region yet, and no frame.
BL_FN Team team_for(const LaunchArguments& a, const Job& job, int bead, bool room_is_shared) {
  extern __shared__ Chunk shared[];
  Team team{job, fetch_bead(a.beads + bead)};
  team.table = a.floats + team.bead.table;
  team.memory = a.memory + static_cast<size_t>(bead) * a.job.fit.memory_floats;
  team.work = 0.0f;
  team.left = -1;
  team.top = -1;
  team.saturated = false;
  team.by_rings = false;
  team.filtering = &a.filtering;
  team.frame_pitch = a.frame_pitch;
  team.region_pitch = a.region_pitch;
  team.partial_sums = reinterpret_cast<float*>(shared);
  team.region = room_is_shared
                    ? reinterpret_cast<Chunk*>(team.partial_sums + kPartialSums)
                    : static_cast<Chunk*>(a.rooms) + static_cast<size_t>(blockIdx.x) * a.room_chunks;
  team.scratch = reinterpret_cast<float*>(team.region + a.region_pitch * a.job.roi);
  team.blended = reinterpret_cast<Float2*>(team.scratch + a.scratch_floats);
  return team;
}

BL_FN void turn_to_frame(Team* team, const LaunchArguments& a, Order order) {
  const Chunk* frame = static_cast<const Chunk*>(a.frames) + ((order & ~kNewLeads) >> 32) * a.frame_chunks;
  team->source = {frame, a.lines, static_cast<unsigned>(order)};
  team->frame = a.copy ? static_cast<const Chunk*>(a.copy) : frame;
}

BL_FN void prefetch_guides(const Team* team, int guides, int interval) {
  prefetch(reinterpret_cast<const Guide*>(team->table + guides) + interval * BL_GUIDES_PER_KNOT,
           (BL_GUIDES_PER_KNOT + 1) * sizeof(Guide));
}

BL_FN void prefetch_template(const Team* team, Template image, float z) {
  const int side = team->job.fit.side;
  const int interval = knot_below(z * image.knots_per_z, image.intervals).index;
  prefetch_guides(team, image.guides, interval);
  prefetch(planes_of(team, image) + interval * side * side, 4 * side * side * sizeof(short));
}

// What the fit will read at the last place then arrives while the region does.
BL_FN void prefetch_tables(const Team* team, const History* history) {
  if (team->bead.usable == 0) return;
  const FitLayout layout = team->job.fit;
  const Template own = team->bead.fit.own.image;
  const Estimate last = history->last;
  prefetch_template(team, own, last.z);
  if (has_angle(team)) {
    Template turning = own;
    turning.planes = team->bead.fit.turning;
    prefetch_template(team, turning, last.z);
  }
  const int start = region_start(team->bead.home_y, last.y, team->job.roi, team->job.height);
  const int top = clamp_int(gains_offset(team, start, team->bead.home_y, history->fit.gains_y), 0,
                            layout.gains_side - team->job.roi);
  prefetch(team->memory + top * layout.gains_side, team->job.roi * layout.gains_side * sizeof(float));
  prefetch_guides(team, team->bead.fit.own.whole_guides,
                  knot_below(last.z * own.knots_per_z, own.intervals).index);
  prefetch(block_energies_at(team, last.z), layout.map_length * sizeof(float));
  prefetch(team->memory + weights_at(layout), (layout.memory_floats - weights_at(layout)) * sizeof(float));
}

// Brings a lead into shared memory, and leaves a copy in `kept` if there is one. It is there after the next
// barrier.
BL_FN const Lead* fetch_lead(const Lead* from, Lead* kept) {
  constexpr int kChunks = sizeof(Lead) / sizeof(Chunk);
  static_assert(kChunks * sizeof(Chunk) == sizeof(Lead));
  __shared__ Chunk lead[kChunks];
  if (threadIdx.x < kChunks) {
    const Chunk part = __ldcv(reinterpret_cast<const Chunk*>(from) + threadIdx.x);
    lead[threadIdx.x] = part;
    if (kept != nullptr) reinterpret_cast<Chunk*>(kept)[threadIdx.x] = part;
  }
  return reinterpret_cast<const Lead*>(lead);
}

// After a bead, the group's next turn. It is beyond the queue if none is left.
BL_FN int next_turn(const LaunchArguments& a) {
  __shared__ int turn;
  __syncthreads();
  if (gridDim.x >= a.bead_count) return a.bead_count;
  if (threadIdx.x == 0) {
    __threadfence();
    turn = gridDim.x + atomicInc(a.served, a.bead_count - 1);
  }
  __syncthreads();
  return turn;
}

// The other methods, and the fit with angles, decide at run time where the room lies.
template <bool kByFit, bool kRoomIsShared, bool kMayTurn = false>
BL_FN void follow_beads(const LaunchArguments& a, const Job& job) {
  Order order = a.first_order;
  bool served = false;
  for (int turn = blockIdx.x;;) {
    // A resident kernel reads these while it waits.
    const int i = a.queue[turn];
    BeadState state = a.states[i];
    const Lead* lead = fetch_lead(a.leads + i, nullptr);
    Team team = team_for(a, job, i, kRoomIsShared || ((!kByFit || kMayTurn) && a.rooms == nullptr));
    team.may_turn = kMayTurn;
    team.lead = lead;
    if (served) order = next_order(a, order);
    if ((order & kStop) != 0) return;

    if ((order & kNewLeads) != 0) fetch_lead(a.new_leads + i, a.leads + i);
    turn_to_frame(&team, a, order);
    if (kByFit) prefetch_tables(&team, &state.history);
    await_turn(a, turn, static_cast<unsigned>(order));
    keep_in_region(&team, state.history.last.x, state.history.last.y);
    end_turn(a, turn, static_cast<unsigned>(order));
    take_lead(&team, &state.history);
    if constexpr (kByFit) {
      const Outcome outcome = follow_by_fit(&team, &state.history);
      if (kMayTurn) publish_angle(a.angles + i, outcome.result, static_cast<unsigned>(order));
      publish(a.results + i, finding_of(&team, &state.history, outcome.result), static_cast<unsigned>(order));
      learn_from_frame(&team, &state.history, outcome);
      // The fit has no parameters, and leaving them out spares it their registers.
      if (threadIdx.x == 0) a.states[i].history = state.history;
    } else {
      const Result result = follow_by_profile(&team, &state);
      publish(a.results + i, finding_of(&team, &state.history, result), static_cast<unsigned>(order));
      if (threadIdx.x == 0) a.states[i] = state;
    }

    turn = next_turn(a);
    served = turn >= a.bead_count;
    if (served && a.doorbell == nullptr) return;
    if (served) turn = blockIdx.x;
  }
}
