#pragma once

#include <cstddef>

#include "tables.hpp"

namespace beadloop::kernels {

/// What a device offers to a kernel, whatever its language.
struct GpuCapacity {
  int multiprocessors = 1;
  /// How many threads the registers of one multiprocessor hold.
  int threads_each = 1;
  /// The sizes of group that the kernel works with. Both are powers of two.
  int min_group_size = 1;
  int max_group_size = 1;
  /// The fast memory of one group, beyond what its sums need.
  std::size_t local_bytes = 0;
  /// Whether the kernel can keep the fit's scratch memory there too.
  bool fit_scratch_may_be_local = false;
  /// Whether something else limits the speed, so that the largest groups cost nothing.
  bool threads_are_spare = false;
};

/// How the beads of a frame are spread over groups of threads, and the memory that those need.
struct GroupPlan {
  GroupPlan(const Tables& tables, int beads, const GpuCapacity& capacity);

  int group_size;
  /// With fewer groups than beads, each group follows several in turn.
  int groups;
  /// A group's region and then its scratch memory.
  std::size_t room_bytes;
  /// Whether the room lies in the group's fast memory, and not in the device's.
  bool room_is_local;
  /// For the passes over the regions of all groups.
  std::size_t patch_floats;
};

}  // namespace beadloop::kernels
