#pragma once

#include <Eigen/Core>
#include <optional>
#include <span>
#include <vector>

#include "core/calibration.hpp"

namespace beadloop::calibrating {

/// Coordinates in which a distance between profiles is the distance between their images.
class Whitening {
 public:
  /// From the normal matrix of one frame's profile.
  explicit Whitening(const Eigen::MatrixXd& normal);

  /// Each row is a profile.
  [[nodiscard]] Eigen::MatrixXd of(const Eigen::MatrixXd& profiles) const { return profiles * root_; }
  [[nodiscard]] Eigen::MatrixXd undone(const Eigen::MatrixXd& whitened) const;

 private:
  Eigen::MatrixXd root_;
};

/// Joins the radial profiles of a stack's frames into one surface that is smooth in z.
///
/// The profiles are split into their principal components. Each gets the spline in z that predicts left-out
/// frames best, so strong components keep their detail and those that are only noise are dropped.
class AxialFit {
 public:
  /// `z` is each frame's height in intervals of the grid.
  AxialFit(const SplineGrid& grid, std::span<const double> z);

  struct Joined {
    /// A row for each axial knot.
    Eigen::MatrixXd surface;
    /// That of the strongest component.
    double stiffness;
  };
  /// `profiles` has a row for each frame, in coordinates where the noise is white.
  [[nodiscard]] Joined joined(const Eigen::MatrixXd& profiles) const;

  /// The spline basis at each frame, so that basis() * surface is the fitted profiles.
  [[nodiscard]] const Eigen::MatrixXd& basis() const { return basis_; }

  /// The coefficients of at most so many splines, the smoothest, whose values at the frames are orthonormal.
  [[nodiscard]] Eigen::MatrixXd smoothest_modes(Eigen::Index count) const;

  /// The coefficients of a smoothing spline through a value for each frame.
  [[nodiscard]] Eigen::VectorXd smooth(const Eigen::VectorXd& values, double stiffness) const;

 private:
  [[nodiscard]] Eigen::ArrayXd gains_at(double stiffness) const {
    return 1 / (support_ + stiffness * (1 - support_));
  }
  /// The stiffness that predicts left-out frames best, or nothing if 0 does better than any spline.
  [[nodiscard]] std::optional<double> best_stiffness(const Eigen::VectorXd& values) const;

  Eigen::MatrixXd basis_;
  /// Splines that are orthogonal both over the frames and under the penalty. In them, smoothing only scales.
  Eigen::MatrixXd modes_;
  /// Each mode's sum of squares over the frames; its penalty is 1 less that.
  Eigen::ArrayXd support_;
};

}  // namespace beadloop::calibrating
