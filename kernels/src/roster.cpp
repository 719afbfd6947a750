#include "roster.hpp"

#include <algorithm>

#include "backends/choice.hpp"

namespace beadloop::kernels {
namespace {

// A GPU with a second group cannot keep a kernel waiting for the frame, and setting one up may cost frames.
// So fewer beads than this join those that are tracked already on the CPU.
constexpr std::size_t kMinDeviceBeads = 32;

/// The beads without a seat, by their calibration. Those that have one come first, and then the most
/// numerous.
std::vector<std::vector<Seat*>> newcomers(std::vector<Seat>& seats) {
  std::vector<std::vector<Seat*>> batches;
  for (Seat& seat : seats) {
    if (seat.inherited) continue;
    const auto same = std::ranges::find(batches, seat.bead.calibration,
                                        [](const auto& batch) { return batch[0]->bead.calibration; });
    (same == batches.end() ? batches.emplace_back() : *same).push_back(&seat);
  }
  const auto rank = [](const std::vector<Seat*>& batch) {
    return std::tuple(batch[0]->bead.model < 0, -std::ssize(batch), batch[0]->bead.id);
  };
  std::ranges::sort(batches, {}, rank);
  return batches;
}

std::shared_ptr<const Tables> tables_for(std::span<Seat* const> batch, const RunSetup& setup,
                                         bool regions_only, const Tables* like) {
  const Calibration* source = batch[0]->bead.calibration.get();
  Calibration own{.roi_px = setup.calibration->roi_px, .filters = setup.calibration->filters};
  if (source != nullptr) own.grid = source->grid;
  std::vector<Point> starts;
  for (const Seat* seat : batch) {
    own.beads.push_back(seat->bead.home);
    starts.push_back(seat->bead.start);
    if (source != nullptr) own.models.push_back(source->models[seat->bead.model]);
  }
  auto tables =
      std::make_shared<Tables>(Tables::for_frames(own, setup.format, setup.method, regions_only, like));
  tables->start_at(starts);
  return tables;
}

/// Whatever a driver does at a kernel's first launch, it does now.
void rehearse(Follower& follower, std::size_t beads, const ImageView& frame) {
  std::vector<Finding> findings(beads);
  follower.start(frame, findings);
  follower.finish(beads);
  follower.reset();
}

}  // namespace

std::vector<Seat> seat_beads(const RunSetup& setup, std::span<const Seat> earlier, const PoolFn& pool,
                             const BackendOptions& options) {
  std::vector<Seat> seats;
  seats.reserve(setup.beads.size());
  bool is_first = true;
  const Tables* on_cpu = nullptr;
  for (const TrackedBead& bead : setup.beads) {
    const auto old =
        std::ranges::lower_bound(earlier, bead.id, {}, [](const Seat& seat) { return seat.bead.id; });
    const bool suits = old != earlier.end() && old->bead.id == bead.id && old->bead.has_model_of(bead) &&
                       old->group->tables->job.roi == setup.calibration->roi_px;
    seats.push_back(suits ? Seat{old->bead, old->group, old->index, true} : Seat{bead});
    is_first = is_first && !suits;
    if (suits && old->group->on_cpu) on_cpu = old->group->tables.get();
  }
  for (const std::vector<Seat*>& batch : newcomers(seats)) {
    // Beads that wait for their calibration must not slow the others down, and a binary holds one kernel.
    const bool is_waiting = batch[0]->bead.model < 0 && setup.has_z();
    const bool may_leave_cpu =
        std::exchange(is_first, false) ||
        (batch.size() >= kMinDeviceBeads && !is_waiting && options.kernel_binary.empty());
    if (may_leave_cpu) check_backend(options);
    const bool is_for_device =
        may_leave_cpu && options.kind != BackendKind::cpu && options.kind != BackendKind::automatic;
    const auto group = std::make_shared<Group>();
    group->tables = tables_for(batch, setup, is_for_device && !options.kernel_binary.empty(),
                               is_for_device ? nullptr : on_cpu);
    if (may_leave_cpu && options.kind != BackendKind::cpu)
      group->on_device = make_device_follower(group->tables, pool(), options);
    if (!group->on_device) {
      group->on_cpu = std::make_shared<CpuBeads>(group->tables);
      on_cpu = group->tables.get();
    } else if (options.live) {
      rehearse(*group->on_device, batch.size(), pool()[0]);
    }
    for (std::size_t i = 0; i < batch.size(); ++i) {
      batch[i]->group = group;
      batch[i]->index = i;
    }
  }
  return seats;
}

}  // namespace beadloop::kernels
