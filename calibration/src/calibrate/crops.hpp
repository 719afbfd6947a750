#pragma once

#include <vector>

#include "calibrate/sighting.hpp"
#include "core/movie.hpp"
#include "core/parallel.hpp"
#include "kernel_names.hpp"
#include "tables.hpp"

namespace beadloop::calibrating {

/// One bead through a stack.
struct CroppedBead {
  std::vector<Crop> crops;
  /// As BeadModel has it.
  float clearance_px = std::numeric_limits<float>::infinity();
};

/// The brightest value that two pixels, one above the other, both reach. Hot pixels and timestamps do not.
float brightest_feature(const ImageView& crop);

/// Follows beads `first` to `end` - 1 of tables without a calibration, by symmetry.
std::vector<CroppedBead> crop_beads(Movie& stack, const Tables& tables, std::size_t first, std::size_t end,
                                    const ProgressFn& progress);

}  // namespace beadloop::calibrating
