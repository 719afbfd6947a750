#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "algorithm/passes.h"
#include "core/huge_pages.hpp"

namespace beadloop::kernels {

/// A point pass's gains and offsets in half the memory, which is what limits a CPU with many beads. The gain
/// is the high half of a word, and 0 there masks the pixel. Each is good to 1e-5 of its map's range.
struct PackedMaps {
  /// Nothing unless the pass has both maps and its gains are of one magnitude.
  static std::optional<PackedMaps> of(const Pass& pass, const float* constants);

  /// Laid out as the maps are.
  std::vector<std::uint32_t, HugePages<std::uint32_t>> words;
  float gain_step = 0;
  float gain_base = 0;
  float offset_step = 0;
  float offset_base = 0;
};

}  // namespace beadloop::kernels
