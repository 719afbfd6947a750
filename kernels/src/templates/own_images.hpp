// The tables of the bead itself: its learnt image, its round one, and the part that turns.
#pragma once

#include "templates/table_writer.hpp"

namespace beadloop::kernels {

/// Writes those that have been laid out.
void write_own_images(const TableWriter& writer, FitBead& bead);

}  // namespace beadloop::kernels
