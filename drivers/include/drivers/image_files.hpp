#pragma once

#include <memory>

#include "core/files.hpp"
#include "core/movie.hpp"

namespace beadloop {

/// Opens a TIFF, PGM, PNG or JPEG file by its content, or a folder of such files in natural order.
/// Only one frame is in memory at a time. Every InputError, now or from read(), names the file.
std::unique_ptr<Movie> open_movie(const Path& path);

}  // namespace beadloop
