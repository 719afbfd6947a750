#include "templates/radial_basis.hpp"

#include "spline.hpp"

namespace beadloop::kernels {
namespace {

// In units of one pixel's weight. Fourth differences leave rings alone, and first ones level a gap.
constexpr double kRoughnessPenalty = 2e-3;
constexpr double kSlopePenalty = 1e-3;

}  // namespace

Surface surface_of(const SplineGrid& grid, const float* coefficients) {
  return Eigen::Map<const Eigen::MatrixXf>(coefficients, grid.radial_knots, grid.z_knots())
      .transpose()
      .cast<double>();
}

std::vector<float> to_coefficients(const Surface& surface) {
  const Eigen::MatrixXf by_column = surface.transpose().cast<float>();
  return {by_column.data(), by_column.data() + by_column.size()};
}

Eigen::ArrayXcf offsets_from(Point centre, int side) {
  Eigen::ArrayXcf offsets(side * side);
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x)
      offsets(y * side + x) = {static_cast<float>(x - centre.x_px), static_cast<float>(y - centre.y_px)};
  }
  return offsets;
}

RadialBasis::RadialBasis(const SplineGrid& grid, const Eigen::VectorXf& radii_px)
    : knots_(grid.radial_knots), firsts_(radii_px.size()), weights_(4, radii_px.size()) {
  for (Eigen::Index i = 0; i < radii_px.size(); ++i) {
    const SplinePlace place = radial_place(
        static_cast<float>(std::min<double>(radii_px(i), grid.radius_px()) / grid.radial_step_px));
    const Weights w = spline_weights(place.t);
    firsts_[i] = place.first;
    weights_.col(i) << w.w0, w.w1, w.w2, w.w3;
  }
}

RadialBasis::RadialBasis(const SplineGrid& grid, int side, Point centre)
    : RadialBasis(grid, offsets_from(centre, side).abs2().sqrt()) {}

Eigen::VectorXf RadialBasis::values_of(const Eigen::VectorXd& profile) const {
  Eigen::VectorXf row(knots_ + kMirrored);
  for (int i = 0; i < row.size(); ++i) row(i) = static_cast<float>(profile(unmirrored(i)));
  Eigen::VectorXf values(weights_.cols());
  for (Eigen::Index i = 0; i < values.size(); ++i)
    values(i) = weights_.col(i).dot(row.segment<4>(firsts_[i]));
  return values;
}

Eigen::VectorXd RadialBasis::projection_of(const float* values) const {
  // Each interval has its own four sums, so that no store overlaps the next load.
  Eigen::Matrix4Xf sums = Eigen::Matrix4Xf::Zero(4, knots_ - 1);
  for (Eigen::Index i = 0; i < weights_.cols(); ++i) sums.col(firsts_[i]) += values[i] * weights_.col(i);
  Eigen::VectorXd projection = Eigen::VectorXd::Zero(knots_);
  for (int first = 0; first < sums.cols(); ++first) {
    for (int i = 0; i < 4; ++i) projection(unmirrored(first + i)) += sums(i, first);
  }
  return projection;
}

Eigen::MatrixXd RadialBasis::products_with(const RadialBasis& other, const float* weights) const {
  Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(knots_ + kMirrored, knots_ + kMirrored);
  for (Eigen::Index i = 0; i < weights_.cols(); ++i) {
    const Eigen::Vector4d w = weights_.col(i).cast<double>();
    normal.block<4, 4>(firsts_[i], other.firsts_[i]) +=
        (weights == nullptr ? 1.0 : weights[i]) * w * other.weights_.col(i).cast<double>().transpose();
  }
  return mirror().transpose() * normal * mirror();
}

Eigen::MatrixXd RadialBasis::penalty() const {
  const auto differences = [](const Eigen::MatrixXd& rows) -> Eigen::MatrixXd {
    return rows.bottomRows(rows.rows() - 1) - rows.topRows(rows.rows() - 1);
  };
  const Eigen::MatrixXd first = differences(mirror());
  const Eigen::MatrixXd fourth = differences(differences(differences(first)));
  return kSlopePenalty * first.transpose() * first + kRoughnessPenalty * fourth.transpose() * fourth;
}

Eigen::MatrixXd RadialBasis::mirror() const {
  Eigen::MatrixXd mirror = Eigen::MatrixXd::Zero(knots_ + kMirrored, knots_);
  for (int i = 0; i < mirror.rows(); ++i) mirror(i, unmirrored(i)) = 1;
  return mirror;
}

}  // namespace beadloop::kernels
