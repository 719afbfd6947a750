#pragma once

#include "core/calibration.hpp"
#include "core/image.hpp"

namespace beadloop::reference {

/// The fit as docs/method.md defines it, in double precision, with numerical derivatives and the full normal
/// matrix. It shares no code with the kernels. `start` must be close to the answer.
Position fit(const ImageView& image, const Calibration& calibration, int bead, const Position& start);

}  // namespace beadloop::reference
