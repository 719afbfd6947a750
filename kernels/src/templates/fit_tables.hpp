// The tables of the calibrated fit.
#pragma once

#include <span>

#include "algorithm/types.h"
#include "core/calibration.hpp"

namespace beadloop::kernels {

/// Beyond this share of the way to a neighbour, its rings pull the centre of symmetry too far.
inline constexpr float kWindowPerClearance = 0.6F;

/// In standard deviations of a pixel.
inline constexpr float kSpikePerNoise = 4;

/// Whether a bead without an angle gets its round image too, so that it can be followed when it has turned.
/// It does not turn in its own stack.
enum class Turns : std::uint8_t { ignored, followed };

FitLayout fit_layout(const Calibration& calibration);

/// Sets where each array lies in a usable bead's table. Returns the table's size in floats.
int lay_out_fit(const Calibration& calibration, std::size_t index, const FitLayout& layout, Turns turns,
                FitBead& bead);

/// Fills in that table, and the rest of what the fit knows of the bead.
void tabulate_fit(const Calibration& calibration, std::size_t index, const FitLayout& layout, Bead& bead,
                  std::span<float> table);

}  // namespace beadloop::kernels
