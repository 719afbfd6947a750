#pragma once

#include <vector>

#include "core/report.hpp"

namespace beadloop {

/// Cuts out the pixels that tracking a frame again would read.
class PatchCutter {
 public:
  /// The set-up's beads must start where the tracker next looks for them.
  explicit PatchCutter(const RunSetup& setup);

  [[nodiscard]] std::size_t most_bytes() const { return most_bytes_; }
  /// Returns how many bytes it wrote, which is none without a place to write to. Real-time-safe.
  std::size_t cut(const ImageView& frame, std::span<const Position> positions, std::byte* to);

 private:
  /// From a bead to its patch's edge; 0 if the whole frame is kept.
  int reach_px_;
  std::size_t most_bytes_;
  std::vector<Point> last_;
};

}  // namespace beadloop
