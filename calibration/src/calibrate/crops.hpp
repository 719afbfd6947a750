#pragma once

#include <optional>
#include <span>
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

/// A bead to follow through a stack. One of two bodies goes along the centres that those give.
struct Subject {
  /// In the tables.
  std::size_t index = 0;
  std::optional<Point> arm;
  std::vector<Point> centres;
  /// Whether it may have a neighbour that the gradients do not show.
  bool needs_close_look = false;
};

/// The tables have no calibration.
std::vector<CroppedBead> crop_beads(Movie& stack, const Tables& tables, std::span<const Subject> subjects,
                                    const ProgressFn& progress);

/// The side of a crop that holds a region wherever the centre of the bead's gradients puts the bead.
int turn_crop_side(int roi_px);

/// A bead in a film of a turn.
struct TurningSubject {
  std::size_t index = 0;
  Point home;
  float clearance_px = 0;
};

/// Follows the centres of their gradients through at most `max_frames`, which are spread over the film.
std::vector<std::vector<Crop>> crop_turn(Movie& film, const Tables& tables,
                                         std::span<const TurningSubject> subjects, std::int64_t max_frames);

}  // namespace beadloop::calibrating
