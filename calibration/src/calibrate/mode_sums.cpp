#include "calibrate/mode_sums.hpp"

#include <complex>
#include <numbers>

namespace beadloop::calibrating {
namespace {

constexpr Eigen::Index kWaitingFrames = 16;
// These measure the noise in each band to a few percent.
constexpr Eigen::Index kNoiseFrames = 8;

/// The two parts of a ShiftResponse, along one axis.
std::pair<Eigen::VectorXf, Eigen::VectorXf> responses(std::span<const Point> shifts, double Point::* axis,
                                                      const Eigen::MatrixXf& modes, int side) {
  const auto frames = std::ssize(shifts);
  Eigen::MatrixXd real(frames, side);
  Eigen::MatrixXd imaginary(frames, side);
  for (int frame = 0; frame < frames; ++frame) {
    const Stencil stencil = Stencil::of_samples(shifts[frame].*axis);
    Eigen::Array4cd waves = Eigen::Array4cd::Ones();
    Eigen::Array4cd steps;
    for (int i = 0; i < 4; ++i) steps(i) = std::polar(1.0, std::numbers::pi * (stencil.first + i) / side);
    for (int k = 0; k < side; ++k, waves *= steps) {
      const std::complex<double> response = (waves * stencil.weights.array().cast<double>()).sum();
      real(frame, k) = response.real();
      imaginary(frame, k) = response.imag();
    }
  }
  const auto power = [&](const Eigen::MatrixXd& a, const Eigen::MatrixXd& b) -> Eigen::VectorXd {
    return (a.colwise().squaredNorm() + b.colwise().squaredNorm()) / frames;
  };
  const Eigen::MatrixXd curves = modes.transpose().cast<double>();
  const Eigen::VectorXd all = power(real, imaginary);
  return {all.cast<float>(), (all - power(curves * real, curves * imaginary)).cwiseMax(0).cast<float>()};
}

}  // namespace

ModeSums::ModeSums(const Eigen::MatrixXf& modes, int side)
    : modes_(&modes),
      sums_(Planes::Zero(Eigen::Index{side} * side, modes.cols())),
      waiting_(sums_.rows(), kWaitingFrames) {}

void ModeSums::add(const Plane& residual) {
  const Eigen::Index period = (modes_->rows() + kNoiseFrames - 1) / kNoiseFrames;
  if (added_ % period == period / 2) samples_.emplace_back(added_, residual);
  waiting_.col(added_++ - summed_) = Eigen::Map<const Eigen::VectorXf>(residual.data(), residual.size());
  if (added_ - summed_ == kWaitingFrames) (void)amplitudes();
}

const Planes& ModeSums::amplitudes() {
  const Eigen::Index count = added_ - summed_;
  if (count > 0) sums_.noalias() += waiting_.leftCols(count) * modes_->middleRows(summed_, count);
  summed_ = added_;
  return sums_;
}

void ModeSums::for_each_fitted(
    const std::function<void(Eigen::Index, const Eigen::Map<const Plane>&)>& visit) {
  for (Eigen::Index first = 0; first < modes_->rows(); first += kWaitingFrames) {
    const Eigen::Index count = std::min(kWaitingFrames, modes_->rows() - first);
    const Planes fitted = amplitudes() * modes_->middleRows(first, count).transpose();
    for (Eigen::Index i = 0; i < count; ++i) visit(first + i, plane_of(fitted, i));
  }
}

Eigen::ArrayXf ModeSums::noise(const Spectra& spectra) {
  Plane power = 0 * samples_[0].second;
  float dof = 0;
  for (const auto& [frame, residual] : samples_) {
    const Planes fitted = amplitudes() * modes_->row(frame).transpose();
    power += spectra.forward(residual - plane_of(fitted, 0)).square();
    dof += 1 - modes_->row(frame).squaredNorm();
  }
  return spectra.means_of(power) / dof + 1e-30F;
}

ShiftResponse::ShiftResponse(std::span<const Point> shifts, const Eigen::MatrixXf& modes, int side) {
  const auto [kept_x, moving_x] = responses(shifts, &Point::x_px, modes, side);
  const auto [kept_y, moving_y] = responses(shifts, &Point::y_px, modes, side);
  kept = kept_x * kept_y.transpose();
  moving = moving_x * kept_y.transpose() + (kept_x - moving_x) * moving_y.transpose();
}

}  // namespace beadloop::calibrating
