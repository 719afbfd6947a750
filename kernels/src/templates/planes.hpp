// Square images on the pixel grid, and splines through them, in floats and for set-up work.
#pragma once

#include <Eigen/Core>

#include "algorithm/types.h"
#include "core/calibration.hpp"

namespace beadloop::kernels {

/// Indexed (x, y).
using Plane = Eigen::ArrayXXf;
/// A column for each of several planes.
using Planes = Eigen::MatrixXf;

Eigen::Map<const Plane> plane_of(const Planes& planes, Eigen::Index index);

/// What four values in a row count for, and the first one's place relative to the result's.
struct Stencil {
  int first = 0;
  Eigen::Vector4f weights;

  /// From the kernels' taps, for a value or for a derivative.
  static Stencil of(int first, Taps taps, bool is_value);
  /// Gives the spline `offset` knots further on.
  static Stencil of_spline(double offset);
  /// The same by cubic interpolation between samples. Its adjoint is that for the opposite offset.
  static Stencil of_samples(double offset);
};

enum class Beyond : std::uint8_t { zero, edge };

/// A plane of `side` pixels, filtered from one of any size.
Plane filtered(const Eigen::Ref<const Plane>& from, const Stencil& across, const Stencil& down, int side,
               Beyond beyond);

/// Turns each plane of samples into the coefficients of the spline through them.
void samples_to_coefficients(Planes& planes);

/// The planes of a spline at `z`, in its intervals: their value, or their slope.
Plane blended(const Planes& planes, double z, bool slope = false);

/// What each of the `intervals` + 3 coefficients of a spline counts for at each of these places.
Eigen::MatrixXd spline_basis(int intervals, const Eigen::VectorXd& places);

/// Takes a spline's coefficients to those of the nearest one with other knots over the same range.
Eigen::MatrixXd knot_change(int from_intervals, int to_intervals);

/// In the finest unit that still holds `peak`, or else their own largest.
LearntImage quantised(const Planes& coefficients, float peak = 0);
Planes coefficients_of(const LearntImage& image);

}  // namespace beadloop::kernels
