#pragma once

#include "core/calibration.hpp"

namespace beadloop::calibrating {

/// A checksum of all that a calibration stores. It is never 0.
std::uint32_t id_of(const Calibration& calibration);

}  // namespace beadloop::calibrating
