#pragma once

#include <span>

#include "core/calibration.hpp"
#include "core/movie.hpp"
#include "core/parallel.hpp"
#include "core/ring_table.hpp"

namespace beadloop {

/// Learns each bead's image from a focus stack. `z_um` holds one height for each frame, in any order.
/// A bead that cannot be learnt gets a model that says why. `roi_px` counts filtered pixels.
/// `turn` is a film of one whole turn at a fixed height, or null. It gives an angle to each bead that shows
/// one.
Calibration calibrate(Movie& frames, std::span<const double> z_um, std::span<const Point> beads, int roi_px,
                      const FilterChain& filters = {}, const ProgressFn& progress = {},
                      Movie* turn = nullptr);

/// A calibration from other trackers' tables: one for each bead, or one for all. They must have the same
/// heights and radii. Throws InputError.
Calibration calibrate_from_tables(std::span<const RingTable> tables, std::span<const Point> beads, int roi_px,
                                  const FilterChain& filters = {});

/// For each bead, the way to each of the others in one frame that calibrate() would follow as its neighbours.
std::vector<std::vector<Point>> neighbours_in(const ImageView& frame, std::span<const Point> beads,
                                              int roi_px);

/// Throws InputError unless this film can go with a stack of that format.
void check_turn(const Movie& turn, const ImageFormat& stack);

/// Throws InputError unless these heights are enough to calibrate from.
void check_heights(std::span<const double> z_um);

}  // namespace beadloop
