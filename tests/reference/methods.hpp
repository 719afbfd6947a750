#pragma once

#include <vector>

#include "core/calibration.hpp"
#include "core/image.hpp"
#include "core/method.hpp"

namespace beadloop::reference {

// The other methods as docs/other-methods.md defines them, in double precision, iterated until they stand
// still. They share no code with the kernels. `start` must be close to the answer.

/// For qi, xcor, com and symmetry.
Point centre(const ImageView& image, int roi_px, const Method& method, Point start);

/// x, y, amplitude, width and background of a Gaussian, by Poisson likelihood or else by least squares.
std::vector<double> gaussian(const ImageView& image, int roi_px, bool poisson, std::vector<double> start);

/// The height whose radial profile correlates best with the image's.
double height_um(const ImageView& image, const Calibration& calibration, const Method& method, Point centre);

}  // namespace beadloop::reference
