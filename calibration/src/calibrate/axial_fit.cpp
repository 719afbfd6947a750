#include "calibrate/axial_fit.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <cmath>
#include <limits>

#include "kernel_names.hpp"
#include "templates/planes.hpp"

namespace beadloop::calibrating {

// The ridge covers the radii that have no pixels.
Whitening::Whitening(const Eigen::MatrixXd& normal)
    : root_((normal + 1e-3 * Eigen::MatrixXd::Identity(normal.rows(), normal.cols())).llt().matrixL()) {}

Eigen::MatrixXd Whitening::undone(const Eigen::MatrixXd& whitened) const {
  return root_.transpose().triangularView<Eigen::Upper>().solve(whitened.transpose()).transpose();
}

AxialFit::AxialFit(const SplineGrid& grid, std::span<const double> z)
    : basis_(spline_basis(grid.z_intervals, Eigen::Map<const Eigen::VectorXd>(z.data(), std::ssize(z)))) {
  // Third differences leave slopes and curvature unpenalised, which keeps the ends of the range true.
  const int knots = grid.z_knots();
  Eigen::MatrixXd differences = Eigen::MatrixXd::Zero(knots - 3, knots);
  for (int i = 0; i < knots - 3; ++i) differences.block<1, 4>(i, i) << -1, 3, -3, 1;
  const Eigen::MatrixXd data = basis_.transpose() * basis_;
  const Eigen::MatrixXd both = data + differences.transpose() * differences;
  const Eigen::GeneralizedSelfAdjointEigenSolver<Eigen::MatrixXd> solver(data, both);
  modes_ = solver.eigenvectors();
  support_ = solver.eigenvalues().array().max(0.0).min(1.0);
}

Eigen::MatrixXd AxialFit::smoothest_modes(Eigen::Index count) const {
  // With less support, a spline swings between the planes and the frames say nothing about it.
  constexpr double kMinSupport = 1e-3;
  count = std::min(count, (support_ > kMinSupport).count());
  return modes_.rightCols(count) * support_.tail(count).rsqrt().matrix().asDiagonal();
}

Eigen::VectorXd AxialFit::smooth(const Eigen::VectorXd& values, double stiffness) const {
  const Eigen::ArrayXd projection = modes_.transpose() * (basis_.transpose() * values);
  return modes_ * (gains_at(stiffness) * projection).matrix();
}

std::optional<double> AxialFit::best_stiffness(const Eigen::VectorXd& values) const {
  const auto frames = static_cast<double>(values.size());
  const Eigen::ArrayXd projection = modes_.transpose() * (basis_.transpose() * values);
  // Generalised cross-validation. It says nothing about a spline that nearly interpolates.
  const auto score = [&](double residual, double dof) {
    const double left = frames - dof;
    return left > 0.05 * frames ? residual / (left * left) : std::numeric_limits<double>::infinity();
  };
  const double total = values.squaredNorm();
  std::optional<double> best;
  double best_score = score(total, 0);
  for (int exponent = -12; exponent <= 32; ++exponent) {
    const double stiffness = std::pow(10.0, exponent / 4.0);
    const Eigen::ArrayXd gain = gains_at(stiffness);
    const Eigen::ArrayXd amplitudes = gain * projection;
    const double residual = total - (amplitudes * (2 * projection - support_ * amplitudes)).sum();
    const double candidate = score(std::max(residual, 0.0), (gain * support_).sum());
    if (candidate < best_score) {
      best_score = candidate;
      best = stiffness;
    }
  }
  return best;
}

AxialFit::Joined AxialFit::joined(const Eigen::MatrixXd& profiles) const {
  const Eigen::RowVectorXd mean = profiles.colwise().mean();
  const Eigen::MatrixXd centred = profiles.rowwise() - mean;
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> components(centred.transpose() * centred);
  Joined result{mean.replicate(basis_.cols(), 1), 1};
  // The strongest is last.
  for (const auto& shape : components.eigenvectors().colwise()) {
    const Eigen::VectorXd values = centred * shape;
    const std::optional<double> stiffness = best_stiffness(values);
    if (!stiffness) continue;
    result.surface += smooth(values, *stiffness) * shape.transpose();
    result.stiffness = *stiffness;
  }
  return result;
}

}  // namespace beadloop::calibrating
