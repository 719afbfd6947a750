#pragma once

#include "drivers/simulator.hpp"
#include "engine/front_end.hpp"

namespace beadloop {

/// Is given where a bead is in a frame, and the best possible precision there.
using TruthFn =
    std::function<void(std::int64_t frame, std::size_t bead, const sim::Place& at, const sim::Place& bound)>;

inline constexpr Setting kMovieFramesSetting{"frames", 1, 1e8, "Length of the movie"};

/// The beads of a scene in their own motion. Frames must be read in turn, and the scene must outlive it.
SimulatedMovie movie_with_truth(const sim::Scene& scene, std::int64_t frames, TruthFn truth);

struct SimulateJob {
  sim::Settings scene;
  /// Another tracker's table to draw the beads from, if any.
  std::string table;
  int frames = 1000;
  /// A folder.
  std::string out;
};
/// Writes a focus stack, a movie and their truth.
void simulate_files(const SimulateJob& job, const FrontEnd& user);

}  // namespace beadloop
