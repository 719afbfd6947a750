// What the fit's passes know beforehand about a template at each height.
#pragma once

#include "templates/planes.hpp"

namespace beadloop::kernels {

/// A template and its derivatives at one height, on its own knots.
class Drawing {
 public:
  /// `coefficients` are in units of P, and `z` is in their intervals. `knots_per_z` is as in Template.
  Drawing(const Planes& coefficients, double z, double knots_per_z);

  /// For a pass over the knots of `box` that solves for so many unknowns. `damping` raises the normal
  /// matrix's diagonal for x, y and z by that fraction.
  [[nodiscard]] Guide guide(Box box, int unknowns, double damping = 0) const;

  /// The rings' energy in each pixel of a box.
  [[nodiscard]] Plane energies(Box box) const;

 private:
  Plane knots_, value_, x_, y_, z_, laplacian_;
};

/// The square of this size whose centre is nearest to the bead, in a plane of this side.
Box centred_box(int size, int side);

}  // namespace beadloop::kernels
