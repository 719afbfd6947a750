#pragma once

#include <Eigen/Core>
#include <vector>

#include "core/calibration.hpp"

namespace beadloop::kernels {

/// A surface's coefficients as a matrix, with a row for each knot along z.
using Surface = Eigen::MatrixXd;
Surface surface_of(const SplineGrid& grid, const float* coefficients);
std::vector<float> to_coefficients(const Surface& surface);

/// How a radial spline and the values at some fixed radii relate. Beyond its grid the spline is constant.
class RadialBasis {
 public:
  RadialBasis(const SplineGrid& grid, const Eigen::VectorXf& radii_px);
  /// For the pixels of a plane, around a centre that may lie outside it.
  RadialBasis(const SplineGrid& grid, int side, Point centre);

  [[nodiscard]] Eigen::VectorXf values_of(const Eigen::VectorXd& profile) const;
  /// The sum of the values times each coefficient's share in them.
  [[nodiscard]] Eigen::VectorXd projection_of(const float* values) const;
  /// For values that have these weights, or all 1.
  [[nodiscard]] Eigen::MatrixXd normal_matrix(const float* weights = nullptr) const {
    return products_with(*this, weights);
  }
  /// Its part for the coefficients of this basis and of another for the same values.
  [[nodiscard]] Eigen::MatrixXd products_with(const RadialBasis& other, const float* weights = nullptr) const;
  /// To be added to that. Few values lie near the centre and in the corners, so this weak penalty on
  /// roughness decides there.
  [[nodiscard]] Eigen::MatrixXd penalty() const;

 private:
  /// Takes a profile to one that starts with its mirrored coefficients.
  [[nodiscard]] Eigen::MatrixXd mirror() const;

  int knots_;
  std::vector<int> firsts_;
  Eigen::Matrix4Xf weights_;
};

/// x + i y for each pixel of a plane, from a centre.
Eigen::ArrayXcf offsets_from(Point centre, int side);

}  // namespace beadloop::kernels
