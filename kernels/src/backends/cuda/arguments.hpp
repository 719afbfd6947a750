// What the host and the CUDA kernel agree on. NVRTC compiles this too, so it includes no library.
#ifndef BEADLOOP_CUDA_ARGUMENTS_HPP
#define BEADLOOP_CUDA_ARGUMENTS_HPP

#include "backends/gpu/types.h"

namespace beadloop::kernels {

constexpr int kMaxGroupSize = 256;
/// Floats of shared memory for adding up over a group.
constexpr int kPartialSums = kMaxGroupSize / 32 * BL_MAX_SUMS;
/// The bus moves host memory in lines of 64 bytes.
constexpr int kLineChunks = 4;

/// A Finding on its way to the host. The bus moves each half whole, and the low byte of its last word is that
/// of the frame's sequence number. So the host sees it arrive, and the GPU need not wait for the bus in
/// between.
struct alignas(32) Parcel {
  float x, y, z;
  unsigned status;  ///< with the reach above it
  /// The bits of floats, of which the low bytes hold the strength, the asymmetry and the mismatch.
  unsigned sigma_x, sigma_y, sigma_z;
  unsigned misfit;  ///< the bits of a float
};
/// The rest of a Result, where a bead has an angle. It is moved whole too.
struct alignas(16) AngleParcel {
  float angle, sigma_angle;
  unsigned sequence;
  unsigned unused;
};
/// The reach goes in these units, of which the 14 spare bits hold the widest region.
constexpr float kReachUnitPx = 1.0F / 32;
/// A trait's byte holds five bits of its exponent and three of its mantissa, and counts from 2^-24.
constexpr int kTraitShift = 20;
constexpr int kTraitOrigin = (127 - 24) << 3;
constexpr unsigned kTraitMask = 0xFF;
constexpr int kStampBits = 8;
constexpr unsigned kStampMask = (1U << kStampBits) - 1;

/// An order to a resident kernel: a sequence number in the low half, then a frame of the pool, and two flags.
using Order = unsigned long long;
constexpr Order kStop = 1ULL << 63;
/// Leads seldom change, and only then are they fetched across the bus.
constexpr Order kNewLeads = 1ULL << 62;
/// A group that has waited this long for another gives up, so that no fault leaves the GPU spinning.
constexpr unsigned long long kStalledNs = 10'000'000'000;

/// In host memory. Each side writes a cache line of its own.
struct Doorbell {
  alignas(128) Order order;
  /// Once the kernel has ended: its last sequence number, and kStop.
  alignas(128) Order farewell;
};

/// The last frames for which some group began, and finished, to bring a line of host memory to the GPU.
struct LineState {
  unsigned claimed;
  unsigned fetched;
};

/// Everything that one launch reads and writes. All pointers are the device's.
struct LaunchArguments {
  Job job;
  int bead_count;
  const Bead* beads;
  /// The beads in the order of their turns. Each group has one of the first, and then takes the next that
  /// nobody has.
  const int* queue;
  /// How many beads of this frame are finished, if there are more than groups. The last sets it back to 0.
  unsigned* served;
  const float* floats;
  const Lead* new_leads;  ///< in host memory
  Lead* leads;
  BeadState* states;
  float* memory;
  int scratch_floats;               ///< without the blended template
  const void* frames;               ///< one after the other; their address and pitch are whole chunks
  int frame_pitch;                  ///< in chunks
  unsigned long long frame_chunks;  ///< from one to the next
  int region_pitch;                 ///< in chunks
  /// Each group's region and then its scratch memory, or null when those fit in shared memory.
  void* rooms;
  int room_chunks;
  /// If not null, regions are read from this frame, which the groups fill as they need it.
  void* copy;
  /// If not null, they share the lines of that copy.
  LineState* lines;
  Filtering filtering;
  /// If not null, the last frame for which each turn has its region. Only so many are then loaded at once.
  unsigned* loaded;
  int loading_at_once;
  Parcel* results;
  AngleParcel* angles;  ///< null if no bead has one
  Order first_order;
  /// If not null, the kernel stays for further orders. One group hears them, and repeats them in `relay`.
  Doorbell* doorbell;
  Order* relay;
  /// It ends when it has had no order for this long, so it never outlives its host.
  unsigned long long idle_ns;
};

}  // namespace beadloop::kernels
#endif
