#pragma once

#include "core/files.hpp"
#include "core/stored_movie.hpp"

namespace beadloop {

bool is_hdf5(const Path& path);

/// A dataset of frames, rows and columns. It need not be named if the file has only one. Throws InputError.
std::unique_ptr<StoredMovie> open_hdf5_movie(const Path& path, const std::string& dataset);

}  // namespace beadloop
