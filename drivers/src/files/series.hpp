#pragma once

#include "drivers/image_files.hpp"

namespace beadloop {

/// Whether the path is a folder, or a pattern that is not itself a file's name.
bool is_series(const Path& path);

/// Keeps the files of the chosen channel and position, where Micro-Manager's names tell them. Returns the
/// options that are left for each file.
MovieOptions choose_files(std::vector<Path>& files, MovieOptions options);

}  // namespace beadloop
