#pragma once

#include <vector>

#include "core/movie.hpp"
#include "core/parallel.hpp"
#include "formats/atomic_file.hpp"

namespace beadloop {

/// What the engine writes.
enum class FileKind : std::uint8_t {
  bead_list,
  heights,
  truth,
  trace,
  qtrk_trace,
  forces,
  allan,
  laws,
  rotation_curves,
  dwells,
  hopping,
  plots,
  bounds,
  distribution,
  kernel_source,
  report,
  calibration,
  hdf5_trace,
  simulated_movie,
  grabbed_movie,
  filtered_movie,
  pixel_map
};

/// A file that appears whole or not at all, and that takes the place only of one of its own kind.
class Output : public AtomicFile {
 public:
  /// Throws InputError if the target is one of the inputs, is of another kind, or cannot be written.
  Output(const Path& target, FileKind kind, const std::vector<Path>& inputs = {});

  /// As a TIFF file that says which kind it is.
  void write_movie(Movie& movie, const ProgressFn& progress = {}) const;

 private:
  FileKind kind_;
};

/// Whether there is a file of this kind.
bool is_of_kind(const Path& path, FileKind kind);

}  // namespace beadloop
