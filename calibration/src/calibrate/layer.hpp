// The image of one bead, as a calibration learns it.
#pragma once

#include <Eigen/Cholesky>

#include "calibrate/axial_fit.hpp"
#include "calibrate/spectra.hpp"
#include "kernel_names.hpp"
#include "templates/radial_basis.hpp"

namespace beadloop::calibrating {

/// A bead's image on the pixel grid, in two parts. The round one has few unknowns and is well known even in
/// dim light. Of the rest, only what stands out from the noise is kept.
class Layer {
 public:
  /// A blank one, around a centre in the grid of knots.
  Layer(const SplineGrid& grid, int side, Point centre);

  /// In counts.
  [[nodiscard]] const Surface& surface() const { return surface_; }
  /// What is not round: a plane of samples for each mode.
  [[nodiscard]] const Planes& remainder() const { return remainder_; }
  [[nodiscard]] bool is_round() const { return remainder_.size() == 0; }
  [[nodiscard]] int side() const { return side_; }
  [[nodiscard]] Point centre() const { return centre_; }

  /// What a residual in this grid says about the radial profile.
  [[nodiscard]] Eigen::VectorXd projection_of(const Plane& residual) const {
    return basis_.projection_of(residual.data());
  }
  /// The part of the residual's sum of squares that a radial profile explains.
  [[nodiscard]] double explained_by(const Eigen::VectorXd& projection) const {
    return projection.dot(solver_.solve(projection));
  }

  /// Learns the round part. `projections` has a column for each frame, from its residual against this layer
  /// at the height `z`. With `flickers`, the frames' contrasts have not been fitted yet.
  void learn_surface(const AxialFit& axial, const Eigen::MatrixXd& projections, const Eigen::VectorXd& z,
                     bool flickers);
  /// As AxialFit chose it for the round part.
  [[nodiscard]] double stiffness() const { return stiffness_; }
  /// The sum of squares by which the round part's last lesson changed it, in the frame where that was most.
  [[nodiscard]] double last_change() const { return last_change_; }
  void add_to_surface(double counts) { surface_.array() += counts; }

  /// Learns the rest, from the amplitudes of some modes in the same residuals, and their noise in each band.
  /// `modes` has the modes' coefficients along z. The rest is dropped unless its sum of squares in a frame is
  /// over `min_energy`.
  void learn_remainder(Planes planes, const Eigen::ArrayXf& noise, const Eigen::MatrixXd& modes,
                       const Spectra& spectra, double min_energy);

  /// What the rest would then hold of another layer's image, as amplitudes of the same modes. `basis` has
  /// that layer's knots along z at each frame.
  [[nodiscard]] Planes ghost_of(const Layer& other, const Planes& amplitudes,
                                const Eigen::MatrixXf& modes_by_frame, const Eigen::MatrixXf& basis) const;

  /// Gives each height the image that lay so much higher. `shifts` is a spline on the grid.
  void shift_heights(const Eigen::VectorXd& shifts);

  /// Works out the spline with so many intervals along z, for the next two.
  void bake(int intervals);
  /// In counts.
  [[nodiscard]] const Planes& coefficients() const { return coefficients_; }
  /// The image at `z`, in intervals of the grid, with its middle knot at `origin` of a plane of this side.
  [[nodiscard]] Plane drawn(Point origin, double z, int side) const;

  /// The mean square of the round part's slope near each pixel's radius, over all heights.
  [[nodiscard]] Plane ring_strength() const;
  /// The surfaces that multiply the cosine and the sine of the angle, and then those of twice the angle.
  [[nodiscard]] std::vector<float> angular_terms() const;

 private:
  /// The part that is not round, with the present rest added.
  [[nodiscard]] Planes with_remainder(Planes planes) const;

  SplineGrid grid_;
  int side_;
  Point centre_;
  RadialBasis basis_;
  Eigen::MatrixXd normal_;
  Eigen::MatrixXd penalty_;
  Eigen::LDLT<Eigen::MatrixXd> solver_;
  Surface surface_;
  double stiffness_ = 1;
  double last_change_ = 0;
  Planes remainder_;
  /// The modes' coefficients along z.
  Eigen::MatrixXd modes_;
  /// The round part as it was baked, with the same knots along z as the coefficients.
  Surface baked_;
  Planes samples_;
  Planes coefficients_;
};

}  // namespace beadloop::calibrating
