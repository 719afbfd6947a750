#pragma once

#include <optional>

#include "core/files.hpp"
#include "core/movie.hpp"
#include "core/parallel.hpp"

namespace beadloop {

/// Writes every frame as a page of an uncompressed TIFF, or of a BigTIFF if it needs to be.
void write_tiff(const Path& path, Movie& movie, const ProgressFn& progress = {},
                const std::string& software = "beadloop");

/// What a TIFF file's first page says of its writer.
struct TiffOrigin {
  std::string software;
  /// Whether it has just the tags that write_tiff() gave a file before it named the software.
  bool is_unlabelled_beadloop = false;
  bool of_floats = false;
};

/// Nothing if it cannot be read as a TIFF file.
std::optional<TiffOrigin> tiff_origin(const Path& path);

}  // namespace beadloop
