#pragma once

#include "formats/peer_tables.hpp"
#include "sim/settings.hpp"

namespace beadloop {

/// The tables in a file of QTrk's or MagTrack's, told apart by its extension. Throws InputError, naming it.
std::vector<RingTable> read_tables(const Path& path, const TableGeometry& geometry);

inline constexpr Setting kTableSetting{"table",
                                       "Draw the beads from this QTrk or MagTrack table, not from optics"};

/// Makes the simulator draw its beads from the tables in such a file.
void use_measured_table(const Path& path, sim::Settings& settings);

}  // namespace beadloop
