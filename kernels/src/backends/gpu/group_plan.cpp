#include "backends/gpu/group_plan.hpp"

#include <algorithm>
#include <bit>

#include "backends/gpu/source.hpp"

namespace beadloop::kernels {
namespace {

// A group has a thread for so many bytes of its room, or too few groups would fit to keep the GPU busy.
constexpr std::size_t kBytesPerThread = 100;
// Two such groups of the fit share a multiprocessor, and each computes while the other waits.
constexpr int kMinFitGroupSize = 128;
// A thread with fewer pixels spends its time on adding up over the group.
constexpr int kMinPixelsPerThread = 8;

// Few beads get many threads each, for latency. Many get few, so that less work is done twice.
int group_size_for(const Tables& tables, int beads, const GpuCapacity& capacity) {
  const int least = tables.by_fit()
                        ? kMinFitGroupSize
                        : static_cast<int>((region_bytes(tables) + scratch_bytes(tables)) / kBytesPerThread);
  const int wanted = capacity.threads_are_spare
                         ? capacity.max_group_size
                         : std::max(capacity.threads_each * capacity.multiprocessors / beads, least);
  const int busy = tables.job.roi * tables.job.roi / kMinPixelsPerThread;
  return std::clamp(static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(wanted, busy)))),
                    capacity.min_group_size, capacity.max_group_size);
}

}  // namespace

GroupPlan::GroupPlan(const Tables& tables, int beads, const GpuCapacity& capacity)
    : group_size(group_size_for(tables, beads, capacity)), groups(beads) {
  const bool scratch_is_apart = tables.by_fit() && !capacity.fit_scratch_may_be_local;
  room_bytes = region_bytes(tables) + (scratch_is_apart ? 0 : scratch_bytes(tables));
  room_is_local = room_bytes <= capacity.local_bytes;
  // Groups that need the device's memory are no more than run at once.
  if (!room_is_local || scratch_is_apart || patch_bytes(tables) > 0)
    groups = std::min(beads, capacity.threads_each * capacity.multiprocessors / group_size);
  patch_floats = groups * patch_bytes(tables) / sizeof(float);
}

}  // namespace beadloop::kernels
