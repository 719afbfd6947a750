#pragma once

#include "core/files.hpp"
#include "core/movie.hpp"
#include "core/parallel.hpp"

namespace beadloop {

/// Writes every frame as a page of an uncompressed TIFF, or of a BigTIFF if it needs to be.
void write_tiff(const Path& path, Movie& movie, const ProgressFn& progress = {});

}  // namespace beadloop
