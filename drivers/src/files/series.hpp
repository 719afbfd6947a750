#pragma once

#include "files/readers.hpp"

namespace beadloop {

/// Whether the path is a folder, or a pattern that is not itself a file's name.
bool is_series(const Path& path);

std::unique_ptr<StoredMovie> open_series(const Path& path, const MovieOptions& options);

/// By its content. Its errors and warnings carry its name. `series` is as for open_tiff().
std::unique_ptr<StoredMovie> open_file(const Path& path, const MovieOptions& options, PlaneNames* series);

bool is_tiff(const Path& path);

}  // namespace beadloop
