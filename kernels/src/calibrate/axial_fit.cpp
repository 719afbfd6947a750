#include "calibrate/axial_fit.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <cmath>
#include <limits>

#include "spline.hpp"

namespace beadloop::kernels {

Whitening::Whitening(const Eigen::MatrixXd& band) {
  const Eigen::Index size = band.rows();
  Eigen::MatrixXd normal = 1e-3 * Eigen::MatrixXd::Identity(size, size);
  for (Eigen::Index k = 0; k < std::min(band.cols(), size); ++k)
    normal.diagonal(-k) += band.col(k).tail(size - k);
  root_ = normal.llt().matrixL();
}

std::vector<float> Whitening::undone(const Eigen::MatrixXd& whitened) const {
  const Eigen::MatrixXf by_column =
      root_.transpose().triangularView<Eigen::Upper>().solve(whitened.transpose()).cast<float>();
  return {by_column.data(), by_column.data() + by_column.size()};
}

AxialFit::AxialFit(const SplineGrid& grid, std::span<const double> z)
    : basis_(Eigen::MatrixXd::Zero(std::ssize(z), grid.z_knots())) {
  for (int frame = 0; frame < std::ssize(z); ++frame) {
    const SplinePlace place = axial_place(grid, z[frame]);
    const Weights w = spline_weights(place.t);
    basis_.block<1, 4>(frame, place.first) << w.w0, w.w1, w.w2, w.w3;
  }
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

Eigen::VectorXd AxialFit::smooth(const Eigen::VectorXd& values) const {
  const auto frames = static_cast<double>(values.size());
  const Eigen::ArrayXd projection = modes_.transpose() * (basis_.transpose() * values);
  // Generalised cross-validation. It says nothing about a spline that nearly interpolates.
  const auto score = [&](double residual, double dof) {
    const double left = frames - dof;
    return left > 0.05 * frames ? residual / (left * left) : std::numeric_limits<double>::infinity();
  };
  const double total = values.squaredNorm();
  Eigen::ArrayXd best = Eigen::ArrayXd::Zero(projection.size());
  double best_score = score(total, 0);
  for (int exponent = -12; exponent <= 32; ++exponent) {
    const Eigen::ArrayXd gain = 1 / (support_ + std::pow(10.0, exponent / 4.0) * (1 - support_));
    const Eigen::ArrayXd amplitudes = gain * projection;
    const double residual = total - (amplitudes * (2 * projection - support_ * amplitudes)).sum();
    const double candidate = score(std::max(residual, 0.0), (gain * support_).sum());
    if (candidate < best_score) {
      best_score = candidate;
      best = amplitudes;
    }
  }
  return modes_ * best.matrix();
}

Eigen::MatrixXd AxialFit::surface(const Eigen::MatrixXd& profiles) const {
  const Eigen::RowVectorXd mean = profiles.colwise().mean();
  const Eigen::MatrixXd centred = profiles.rowwise() - mean;
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> components(centred.transpose() * centred);
  Eigen::MatrixXd result = mean.replicate(basis_.cols(), 1);
  for (const auto& shape : components.eigenvectors().colwise())
    result += smooth(centred * shape) * shape.transpose();
  return result;
}

}  // namespace beadloop::kernels
