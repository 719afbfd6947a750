// What the names of a series' files say of their order, their channels and their positions.
#pragma once

#include "files/planes.hpp"

namespace beadloop {

struct NamedFile {
  Path path;
  Plane plane;
  /// The numbers in its name that give its order.
  std::vector<double> numbers;
};

/// In order, and without stray files. `is_still` tells whether a file holds just one frame. Throws InputError
/// if the names fit several movies.
std::vector<NamedFile> read_names(std::vector<Path> files, const std::function<bool(const Path&)>& is_still,
                                  const MovieOptions& options);

/// Each file's number, from 0, if they are counted evenly but for some gaps. It is empty if there are no
/// gaps, or no such count.
std::vector<std::int64_t> numbers_with_gaps(std::span<const NamedFile> files);

}  // namespace beadloop
