#pragma once

#include <cstddef>
#include <span>

#include "core/physical.hpp"

namespace beadloop {

/// What the loop tells of a tracked frame. A message is this, then the positions, then any patches.
/// Recordings hold this and the start of each position, so their layout is fixed (docs/formats.md).
struct Report {
  std::uint64_t frame = 0;
  std::int64_t camera_time_ns = 0;
  std::int64_t complete_ns = 0;
  /// Since the start of the run.
  std::uint64_t dropped = 0;
  std::uint64_t broken = 0;
  /// Tracked frames that this reader has missed so far.
  std::uint64_t missed = 0;
  std::uint32_t generation = 0;
  std::uint32_t beads = 0;
  Drift drift;
};

/// Some pixels of a frame. They follow, row after row, and are padded to a multiple of 8 bytes.
struct PatchBox {
  std::int32_t left = 0;
  std::int32_t top = 0;
  std::int32_t width = 0;
  std::int32_t height = 0;

  [[nodiscard]] std::size_t stored_bytes(PixelType type) const {
    return sizeof(PatchBox) + (pixel_bytes(type) * width * height + 7) / 8 * 8;
  }
};

static_assert(sizeof(Report) == 96 && offsetof(Position, angle_rad) == 48 && sizeof(PatchBox) == 16);

struct Message {
  /// The bytes must be aligned to 8, hold all the positions, and outlive it.
  explicit Message(std::span<const std::byte> whole, bool too_late = false)
      : bytes(whole),
        report(*reinterpret_cast<const Report*>(whole.data())),
        positions(reinterpret_cast<const Position*>(whole.data() + sizeof(Report)), report.beads),
        patches(whole.subspan(sizeof(Report) + positions.size_bytes())),
        late(too_late) {}

  std::span<const std::byte> bytes;
  Report report;
  std::span<const Position> positions;
  std::span<const std::byte> patches;
  /// The frame was tracked but not sent, and counts as dropped. It still moved where the next fits start.
  bool late;
};

}  // namespace beadloop
