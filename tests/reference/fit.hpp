#pragma once

#include "core/calibration.hpp"
#include "core/image.hpp"

namespace beadloop::reference {

enum class Weights : std::uint8_t { equal, robust };

/// The fit as docs/method.md defines it, in double precision, with numerical derivatives and the full normal
/// matrix. It shares no code with the kernels. It is for a sharp bead with no neighbours, on the sensor as
/// the calibration knew it. `start` must be close to the answer.
Position fit(const ImageView& image, const Calibration& calibration, int bead, const Position& start,
             Weights weights = Weights::robust);

}  // namespace beadloop::reference
