#include "templates/turning.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "templates/guides.hpp"
#include "templates/radial_basis.hpp"

namespace beadloop::kernels {

float turning_radius_px(int roi_px) {
  // The taps need two more knots, and the bead's own knot is one beyond the middle.
  constexpr int kTapsMargin = 3;
  return static_cast<float>(
      std::min(roi_px / 2, image_side(roi_px) / 2 - BL_TURNING_MARGIN_PX - kTapsMargin));
}

Plane turned(const Eigen::Ref<const Plane>& coefficients, double angle_rad) {
  const auto side = static_cast<int>(coefficients.rows());
  const double middle = 0.5 * side;
  const double cosine = std::cos(angle_rad);
  const double sine = std::sin(angle_rad);
  Plane values = Plane::Zero(side, side);
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const Stencil across = Stencil::of_spline(middle + cosine * (x - middle) + sine * (y - middle));
      const Stencil down = Stencil::of_spline(middle - sine * (x - middle) + cosine * (y - middle));
      if (std::min(across.first, down.first) < 0 || std::max(across.first, down.first) + 4 > side) continue;
      values(x, y) =
          across.weights.dot(coefficients.block<4, 4>(across.first, down.first).matrix() * down.weights);
    }
  }
  return values;
}

Plane mean_around(const SplineGrid& grid, const Eigen::Ref<const Plane>& plane, Point place) {
  const auto side = static_cast<int>(plane.rows());
  const Point middle{0.5 * side, 0.5 * side};
  const RadialBasis basis(grid, side, middle + place);
  const Plane values = plane;
  const Eigen::MatrixXd normal = basis.normal_matrix() + basis.penalty();
  const Eigen::VectorXd profile = normal.ldlt().solve(basis.projection_of(values.data()));
  return RadialBasis(grid, side, middle).values_of(profile).reshaped(side, side);
}

Plane envelope_of(const Plane& energies, int slack_px) {
  const auto side = static_cast<int>(energies.rows());
  const Stencil block{-1, Eigen::Vector4f::Constant(1.0F / BL_BLOCK_PX)};
  const Plane means = filtered(energies, block, block, side, Beyond::edge);
  const Eigen::ArrayXXi rings = radii_px(side).cast<int>();
  Eigen::ArrayXf most = Eigen::ArrayXf::Zero(side + 2 * slack_px);
  for (Eigen::Index i = 0; i < means.size(); ++i)
    most(rings(i) + slack_px) = std::max(most(rings(i) + slack_px), means(i));
  Eigen::ArrayXf near(side);
  for (int ring = 0; ring < side; ++ring) near(ring) = most.segment(ring, 2 * slack_px + 1).maxCoeff();
  return rings.unaryExpr([&](int ring) { return near(ring); });
}

}  // namespace beadloop::kernels
