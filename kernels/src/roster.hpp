#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/cpu_backend.hpp"

namespace beadloop::kernels {

/// Beads whose tables were computed together, and which stay on one device for as long as any of them is
/// tracked. It has a follower of its own or lies on the CPU.
struct Group {
  std::shared_ptr<const Tables> tables;
  std::shared_ptr<Follower> on_device;
  std::shared_ptr<CpuBeads> on_cpu;
};

/// A bead's place in a group.
struct Seat {
  /// As it was when it took that place.
  TrackedBead bead;
  std::shared_ptr<const Group> group;
  std::size_t index = 0;
  /// Whether it had this seat in the earlier set-up.
  bool inherited = false;
};

/// A seat for each bead of the set-up: the one that it had if that still suits it, or else one in a new
/// group. Throws InputError as make_tracker() does.
std::vector<Seat> seat_beads(const RunSetup& setup, std::span<const Seat> earlier, const PoolFn& pool,
                             const BackendOptions& options);

}  // namespace beadloop::kernels
