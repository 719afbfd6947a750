#pragma once

#include <vector>

#include "core/calibration.hpp"
#include "kernels/error_scale.hpp"

namespace beadloop {

/// The least standard errors that any unbiased method can have at one height.
struct Bound {
  double z_um = 0;
  double sigma_x_px = 0;
  double sigma_y_px = 0;
  double sigma_z_um = 0;
};

/// The Cramér-Rao bound through a bead's calibrated range, with brightness, contrast and the light's slope
/// unknown. `roi_px` is at most the calibration's, and `light` is relative to the stack's.
/// After smoothing it is what the fit achieves. Throws InputError for an imported table.
std::vector<Bound> bounds_of(const Calibration& calibration, std::size_t bead, int roi_px, double light,
                             const ErrorScale& scale = {});

}  // namespace beadloop
