#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/found_bead.hpp"
#include "formats/atomic_file.hpp"

namespace beadloop {

/// A table with the columns x and y. Throws InputError, naming the file.
std::vector<Point> read_beads(const Path& path);
void write_beads(AtomicFile& file, std::span<const Point> beads);
void write_found_beads(AtomicFile& file, std::span<const FoundBead> beads);

/// A table with the column z_um. Throws InputError, naming the file.
std::vector<double> read_heights(const Path& path);
void write_heights(AtomicFile& file, std::span<const double> z_um);

/// From a table of fits to forces: each bead's number, and the force and the decay of each of two terms.
std::vector<std::array<double, 5>> read_magnet_laws(const Path& path);

}  // namespace beadloop
