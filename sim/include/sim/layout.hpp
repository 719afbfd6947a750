#pragma once

#include <cstddef>
#include <vector>

#include "core/image.hpp"
#include "core/position.hpp"
#include "sim/settings.hpp"

namespace beadloop::sim {

/// The distance between listed beads.
inline int spacing_px(const Settings& settings) {
  return settings.roi * 3 / 2;
}

/// A bead that is not on the list.
struct Neighbour {
  Point anchor;
  /// It is this far above the listed bead that it follows.
  double above_um = 0;
  std::size_t follows = 0;
  /// That of the bead that it lies beside.
  std::size_t kind = 0;
};

/// Where a scene's beads are, which of them are alike, and which have a neighbour or are lost.
struct Layout {
  /// Throws InputError if the frame would be too large.
  explicit Layout(const Settings& settings);

  ImageFormat format;
  /// Where each bead is tethered.
  std::vector<Point> anchors;
  /// Each bead's place in the square that repeats, row by row. If none does, its own number.
  std::vector<std::size_t> kinds;
  /// Whether each bead is absent from the movie.
  std::vector<bool> lost;
  std::vector<Neighbour> neighbours;
};

}  // namespace beadloop::sim
