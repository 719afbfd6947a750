// What the fit's passes know beforehand about a template at each height.
#pragma once

#include "templates/planes.hpp"

namespace beadloop::kernels {

/// The knots of a box that a pass fits: all, or those within a radius of the bead.
struct FittedKnots {
  Box box;
  float radius_px = 0;
};

/// A template and its derivatives at one height, on its own knots.
class Drawing {
 public:
  /// `coefficients` are in units of P, and `z` is in their intervals. `knots_per_z` is as in Template.
  Drawing(const Planes& coefficients, double z, double knots_per_z);

  /// Makes the angle an unknown of every guide. These coefficients are of the part that turns.
  void turn_with(const Planes& coefficients);

  /// For a pass that solves for so many unknowns. `damping` raises the normal matrix's diagonal for x, y and
  /// z by that fraction.
  [[nodiscard]] Guide guide(FittedKnots knots, int unknowns, double damping = 0) const;

  /// The x, y and z at which a fit of this template ends, if the pixels are those of another at the same
  /// place.
  [[nodiscard]] Eigen::Vector3f offset_against(const Planes& other, FittedKnots knots) const;

  /// The rings' energy in each pixel of a box.
  [[nodiscard]] Plane energies(Box box) const;
  /// What another template would add to chi2 at each knot.
  [[nodiscard]] Plane energies_of(const Planes& other) const;

 private:
  /// The root of each pixel's weight.
  [[nodiscard]] Plane root_weights(FittedKnots knots) const;
  /// The weighted slopes along so many unknowns, and then the Laplacian or the slope along the angle.
  [[nodiscard]] Eigen::MatrixXf columns(FittedKnots knots, int unknowns) const;

  double height_;
  Plane knots_, value_, x_, y_, z_, last_;
  /// Empty unless there is an angle.
  Plane turning_;
};

inline auto within(const Plane& plane, Box box) {
  return plane.block(box.left, box.top, box.right - box.left + 1, box.bottom - box.top + 1);
}

/// How far each knot of a plane is from the bead.
Plane radii_px(int side);

/// The square of this size whose centre is nearest to the bead, in a plane of this side.
Box centred_box(int size, int side);

}  // namespace beadloop::kernels
