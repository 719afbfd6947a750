#include "templates/guides.hpp"

#include <Eigen/Cholesky>

namespace beadloop::kernels {
namespace {

// A spline's slopes depend a little on the place between its knots. This one is typical.
constexpr float kTypicalPlace = 0.25F;
// Where the image does not change with an unknown, this share of the level's weight gives huge error bars in
// place of a division by zero.
constexpr double kRidge = 1e-12;

Eigen::ArrayXf from_middle(Eigen::Index size, float middle) {
  return Eigen::ArrayXf::LinSpaced(size, -middle, static_cast<float>(size - 1) - middle);
}

/// A spline's value, its slope and its second derivative at the typical place.
struct TypicalStencils {
  AxisTaps taps = taps_at(kTypicalPlace, BL_OMOMS);
  Stencil value = Stencil::of(-1, taps.value, true);
  Stencil slope = Stencil::of(-1, taps.slope, false);
  Stencil bend = Stencil::of(-1, taps.bend, false);
};

Plane draw(const Plane& from, const Stencil& across, const Stencil& down) {
  return filtered(from, across, down, static_cast<int>(from.rows()), Beyond::edge);
}

Eigen::MatrixXd products_of(const Eigen::MatrixXf& columns) {
  Eigen::MatrixXd sums(columns.cols(), columns.cols());
  for (int i = 0; i < sums.rows(); ++i) {
    for (int j = 0; j <= i; ++j) sums(i, j) = sums(j, i) = columns.col(i).dot(columns.col(j));
  }
  return sums;
}

}  // namespace

Plane radii_px(int side) {
  const Eigen::ArrayXf squares = from_middle(side, 0.5F * static_cast<float>(side)).square();
  return (squares.replicate(1, side).rowwise() + squares.transpose()).sqrt();
}

Box centred_box(int size, int side) {
  const int first = side / 2 - size / 2;
  return {first, first, first + size - 1, first + size - 1};
}

Drawing::Drawing(const Planes& coefficients, double z, double knots_per_z)
    : height_(z), knots_(blended(coefficients, z)) {
  const auto [taps, value, slope, bend] = TypicalStencils();
  value_ = draw(knots_, value, value);
  x_ = -draw(knots_, slope, value);
  y_ = -draw(knots_, value, slope);
  z_ = static_cast<float>(knots_per_z) * draw(blended(coefficients, z, true), value, value);
  last_ = draw(knots_, bend, value) + draw(knots_, value, bend);
}

void Drawing::turn_with(const Planes& coefficients) {
  const auto [taps, value, slope, bend] = TypicalStencils();
  const Plane knots = blended(coefficients, height_);
  const Eigen::ArrayXf places =
      from_middle(knots.rows(), 0.5F * static_cast<float>(knots.rows()) - kTypicalPlace);
  turning_ = draw(knots, value, value);
  last_ =
      draw(knots, slope, value).rowwise() * places.transpose() - draw(knots, value, slope).colwise() * places;
}

Plane Drawing::root_weights(FittedKnots knots) const {
  Plane weights = (1 + within(value_, knots.box)).max(BL_MIN_P).inverse().sqrt();
  if (knots.radius_px == 0) return weights;
  return (within(radii_px(static_cast<int>(value_.rows())), knots.box) < knots.radius_px).select(weights, 0);
}

Eigen::MatrixXf Drawing::columns(FittedKnots knots, int unknowns) const {
  const Box box = knots.box;
  const Plane p = (1 + within(value_, box)).max(BL_MIN_P);
  const Plane root_weight = root_weights(knots);
  const auto centred = [](Eigen::Index size) {
    return from_middle(size, 0.5F * static_cast<float>(size - 1));
  };
  Eigen::MatrixXf all(p.size(), unknowns + 1);
  const auto column = [&](int i) { return Eigen::Map<Plane>(all.col(i).data(), p.rows(), p.cols()); };
  column(BL_X) = root_weight * within(x_, box);
  column(BL_Y) = root_weight * within(y_, box);
  column(BL_Z) = root_weight * within(z_, box);
  column(BL_LEVEL) = root_weight;
  column(BL_CONTRAST) = root_weight * within(value_, box);
  if (unknowns > BL_TILT_Y) {
    column(BL_TILT_X) = (root_weight * p).colwise() * centred(p.rows());
    column(BL_TILT_Y) = (root_weight * p).rowwise() * centred(p.cols()).transpose();
  }
  column(unknowns) = root_weight * within(last_, box);
  return all;
}

Eigen::Vector3f Drawing::offset_against(const Planes& other, FittedKnots knots) const {
  // The second step is needed for z, since an image that is off centre looks blurred.
  constexpr int kSteps = 2;
  const Eigen::MatrixXf slopes = columns(knots, BL_WHOLE_UNKNOWNS).leftCols(BL_WHOLE_UNKNOWNS);
  const Eigen::LDLT<Eigen::MatrixXd> solver(products_of(slopes));
  const Plane root_weight = root_weights(knots);
  const Plane theirs = blended(other, height_);
  Eigen::Vector3f offset = Eigen::Vector3f::Zero();
  for (int step = 0; step < kSteps; ++step) {
    const Plane difference = draw(theirs, Stencil::of_spline(kTypicalPlace + offset.x()),
                                  Stencil::of_spline(kTypicalPlace + offset.y())) -
                             value_;
    const Plane residual = root_weight * within(difference, knots.box);
    const Eigen::VectorXf gradient = slopes.transpose() * residual.matrix().reshaped();
    offset.z() = 0;
    offset += solver.solve(gradient.cast<double>()).head<3>().cast<float>();
  }
  return offset;
}

Guide Drawing::guide(FittedKnots knots, int unknowns, double damping) const {
  const Box box = knots.box;
  const bool turns = turning_.size() > 0;
  const int solved = unknowns + (turns ? 1 : 0);
  const Eigen::MatrixXd sums = products_of(columns(knots, unknowns));
  Eigen::MatrixXd normal = sums.topLeftCorner(solved, solved);
  normal.diagonal().array() += kRidge * sums(BL_LEVEL, BL_LEVEL);
  const double energy = std::max(normal(BL_CONTRAST, BL_CONTRAST) -
                                     std::pow(normal(BL_CONTRAST, BL_LEVEL), 2) / normal(BL_LEVEL, BL_LEVEL),
                                 kRidge * sums(BL_LEVEL, BL_LEVEL));
  const Plane stored = within(knots_, box);
  Guide guide{.energy = static_cast<float>(energy),
              .sharp_xy = static_cast<float>(0.5 * (normal(BL_X, BL_X) + normal(BL_Y, BL_Y)) / energy),
              .sharp_z = static_cast<float>(normal(BL_Z, BL_Z) / energy),
              .peak = within(value_, box).abs().maxCoeff(),
              .knot_sum = stored.sum(),
              .knot_squares = (stored - stored.mean()).square().sum() + 1e-30F};
  normal.diagonal().head(BL_Z + 1) *= 1 + damping;
  const Eigen::MatrixXd inverse = normal.ldlt().solve(Eigen::MatrixXd::Identity(solved, solved));
  const auto unknown = [&](int i) { return i < unknowns ? i : BL_ANGLE; };
  for (int i = 0; i < solved; ++i) {
    for (int j = 0; j <= i; ++j)
      guide.inverse[BL_PACKED(unknown(i), unknown(j))] = static_cast<float>(inverse(i, j));
  }
  if (turns) {
    guide.sharp_angle = static_cast<float>(sums(unknowns, unknowns) / energy);
    guide.turning_share =
        static_cast<float>((root_weights(knots) * within(turning_, box)).square().sum() / energy);
    return guide;
  }
  // A shift by s in an unknown direction adds s^2 / 4 of the Laplacian.
  const Eigen::VectorXd off_centre = inverse * sums.col(unknowns).head(unknowns) / 4;
  for (int i = 0; i < BL_CORE_UNKNOWNS; ++i) guide.off_centre[i] = static_cast<float>(off_centre(i));
  return guide;
}

Plane Drawing::energies(Box box) const {
  const Plane value = within(value_, box);
  return (value - value.mean()).square() / (1 + value).max(BL_MIN_P);
}

Plane Drawing::energies_of(const Planes& other) const {
  const Stencil value = TypicalStencils().value;
  return draw(blended(other, height_), value, value).square() / (1 + value_).max(BL_MIN_P);
}

}  // namespace beadloop::kernels
