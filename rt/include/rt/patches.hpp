#pragma once

#include "core/backend.hpp"
#include "core/report.hpp"

namespace beadloop {

/// Writes the box and its pixels as a recording holds them, and returns how many bytes that took.
std::size_t write_patch(const ImageView& frame, const PatchBox& box, std::byte* to);

/// Cuts out the pixels that tracking a frame again would read.
class PatchCutter {
 public:
  explicit PatchCutter(const RunSetup& setup);

  [[nodiscard]] std::size_t most_bytes() const { return most_bytes_; }
  /// Returns how many bytes it wrote. Real-time-safe.
  std::size_t cut(const ImageView& frame, std::span<const Look> looks, std::byte* to) const;

 private:
  /// From a bead to its patch's edge; 0 if the whole frame is kept.
  int reach_px_;
  std::size_t most_bytes_;
};

}  // namespace beadloop
