// Learning some beads from a stack and from a film of a turn, with as few readings of those as it takes.
#pragma once

#include "calibrate/bead_model.hpp"
#include "core/movie.hpp"
#include "core/parallel.hpp"
#include "tables.hpp"

namespace beadloop::calibrating {

struct Films {
  Movie* stack;
  /// Null if there is none.
  Movie* turn;
};

/// How many beads' crops fit in a batch.
std::size_t batch_size(const Films& films, const StackFacts& facts);

/// Beads `first` to `end` - 1 of tables without a calibration.
std::vector<LearntBead> learn_batch(const Films& films, const Tables& tables, const StackFacts& facts,
                                    std::size_t first, std::size_t end, const ProgressFn& progress);

}  // namespace beadloop::calibrating
