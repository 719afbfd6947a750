#pragma once

#include <span>

#include "core/calibration.hpp"
#include "core/ring_table.hpp"

namespace beadloop::calibrating {

/// The spline surface through another tracker's table. `z` is each plane's height in intervals of the grid.
BeadModel model_from_table(const RingTable& table, std::span<const double> z, const SplineGrid& grid);

}  // namespace beadloop::calibrating
