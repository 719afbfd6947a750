#include "templates/guides.hpp"

#include <Eigen/Cholesky>

namespace beadloop::kernels {
namespace {

// A spline's slopes depend a little on the place between its knots. This one is typical.
constexpr float kTypicalPlace = 0.25F;
// Where the image does not change with an unknown, this share of the level's weight gives huge error bars in
// place of a division by zero.
constexpr double kRidge = 1e-12;

auto within(const Plane& plane, Box box) {
  return plane.block(box.left, box.top, box.right - box.left + 1, box.bottom - box.top + 1);
}

}  // namespace

Box centred_box(int size, int side) {
  const int first = side / 2 - size / 2;
  return {first, first, first + size - 1, first + size - 1};
}

Drawing::Drawing(const Planes& coefficients, double z, double knots_per_z)
    : knots_(blended(coefficients, z)) {
  const AxisTaps taps = taps_at(kTypicalPlace, BL_OMOMS);
  const Stencil value = Stencil::of(-1, taps.value, true);
  const Stencil slope = Stencil::of(-1, taps.slope, false);
  const Stencil bend = Stencil::of(-1, taps.bend, false);
  const auto draw = [](const Plane& from, const Stencil& across, const Stencil& down) {
    return filtered(from, across, down, static_cast<int>(from.rows()), Beyond::edge);
  };
  value_ = draw(knots_, value, value);
  x_ = -draw(knots_, slope, value);
  y_ = -draw(knots_, value, slope);
  z_ = static_cast<float>(knots_per_z) * draw(blended(coefficients, z, true), value, value);
  laplacian_ = draw(knots_, bend, value) + draw(knots_, value, bend);
}

Guide Drawing::guide(Box box, int unknowns, double damping) const {
  const Plane p = (1 + within(value_, box)).max(BL_MIN_P);
  const Plane root_weight = p.inverse().sqrt();
  const auto from_middle = [](Eigen::Index size) {
    const float half = 0.5F * static_cast<float>(size - 1);
    return Eigen::ArrayXf::LinSpaced(size, -half, half).eval();
  };
  // The Laplacian goes after the last unknown.
  Eigen::MatrixXf columns(p.size(), unknowns + 1);
  const auto column = [&](int i) { return Eigen::Map<Plane>(columns.col(i).data(), p.rows(), p.cols()); };
  column(BL_X) = root_weight * within(x_, box);
  column(BL_Y) = root_weight * within(y_, box);
  column(BL_Z) = root_weight * within(z_, box);
  column(BL_LEVEL) = root_weight;
  column(BL_CONTRAST) = root_weight * within(value_, box);
  if (unknowns > BL_TILT_Y) {
    column(BL_TILT_X) = (root_weight * p).colwise() * from_middle(p.rows());
    column(BL_TILT_Y) = (root_weight * p).rowwise() * from_middle(p.cols()).transpose();
  }
  column(unknowns) = root_weight * within(laplacian_, box);
  Eigen::MatrixXd sums(unknowns + 1, unknowns + 1);
  for (int i = 0; i <= unknowns; ++i) {
    for (int j = 0; j <= i; ++j) sums(i, j) = sums(j, i) = columns.col(i).dot(columns.col(j));
  }
  Eigen::MatrixXd normal = sums.topLeftCorner(unknowns, unknowns);
  normal.diagonal().array() += kRidge * sums(BL_LEVEL, BL_LEVEL);
  const double energy = std::max(normal(BL_CONTRAST, BL_CONTRAST) -
                                     std::pow(normal(BL_CONTRAST, BL_LEVEL), 2) / normal(BL_LEVEL, BL_LEVEL),
                                 kRidge * sums(BL_LEVEL, BL_LEVEL));
  const Plane knots = within(knots_, box);
  Guide guide{.energy = static_cast<float>(energy),
              .sharp_xy = static_cast<float>(0.5 * (normal(BL_X, BL_X) + normal(BL_Y, BL_Y)) / energy),
              .sharp_z = static_cast<float>(normal(BL_Z, BL_Z) / energy),
              .peak = within(value_, box).abs().maxCoeff(),
              .knot_sum = knots.sum(),
              .knot_squares = (knots - knots.mean()).square().sum() + 1e-30F};
  normal.diagonal().head(BL_Z + 1) *= 1 + damping;
  const Eigen::MatrixXd inverse = normal.ldlt().solve(Eigen::MatrixXd::Identity(unknowns, unknowns));
  // A shift by s in an unknown direction adds s^2 / 4 of the Laplacian.
  const Eigen::VectorXd off_centre = inverse * sums.col(unknowns).head(unknowns) / 4;
  for (int i = 0; i < unknowns; ++i) {
    for (int j = 0; j <= i; ++j) guide.inverse[BL_PACKED(i, j)] = static_cast<float>(inverse(i, j));
    if (i < BL_CORE_UNKNOWNS) guide.off_centre[i] = static_cast<float>(off_centre(i));
  }
  return guide;
}

Plane Drawing::energies(Box box) const {
  const Plane value = within(value_, box);
  return (value - value.mean()).square() / (1 + value).max(BL_MIN_P);
}

}  // namespace beadloop::kernels
