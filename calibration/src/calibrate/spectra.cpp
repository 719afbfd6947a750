#include "calibrate/spectra.hpp"

#include <Eigen/Eigenvalues>
#include <cmath>
#include <numbers>

namespace beadloop::calibrating {
namespace {

// In steps of frequency. Narrower bands hold too few coefficients to measure their power.
constexpr double kBandWidth = 3;
// A band has signal when its power is so many standard deviations above the noise's, and this much more,
// because the noise is only estimated and a principal component picks the loudest of it.
constexpr float kSignalSigmas = 3;
constexpr float kNoiseDoubt = 0.15F;

}  // namespace

Spectra::Spectra(int side) : cosines_(side, side), bands_(side, side) {
  for (int k = 0; k < side; ++k) {
    for (int x = 0; x < side; ++x) {
      cosines_(k, x) = static_cast<float>(std::sqrt((k == 0 ? 1.0 : 2.0) / side) *
                                          std::cos(std::numbers::pi * k * (x + 0.5) / side));
      // The corners beyond the highest frequency of an axis share one band.
      bands_(k, x) = static_cast<int>(std::min<double>(std::sqrt(k * k + x * x), side) / kBandWidth);
    }
  }
  counts_.setZero(bands_.maxCoeff() + 1);
  for (const int band : bands_.reshaped()) ++counts_(band);
}

Plane Spectra::forward(const Eigen::Ref<const Plane>& plane) const {
  const Eigen::MatrixXf across = cosines_ * plane.matrix();
  return across * cosines_.transpose();
}

Plane Spectra::inverse(const Plane& spectrum) const {
  const Eigen::MatrixXf across = cosines_.transpose() * spectrum.matrix();
  return across * cosines_;
}

Eigen::ArrayXf Spectra::means_of(const Plane& spectrum) const {
  Eigen::ArrayXf sums = Eigen::ArrayXf::Zero(counts_.size());
  for (Eigen::Index i = 0; i < spectrum.size(); ++i) sums(bands_(i)) += spectrum(i);
  return sums / counts_;
}

Plane Spectra::spread(const Eigen::ArrayXf& by_band) const {
  return bands_.unaryExpr([&](int band) { return by_band(band); });
}

Eigen::ArrayXf Spectra::signal_in(const Plane& spectrum, const Eigen::ArrayXf& noise) const {
  const Eigen::ArrayXf power = means_of(spectrum.square());
  const Eigen::ArrayXf chance = noise * (1 + kNoiseDoubt + kSignalSigmas * (2 / counts_).sqrt());
  return (power > chance).select(power - noise, 0);
}

Planes Spectra::denoised(const Planes& planes, const Eigen::ArrayXf& noise) const {
  const Eigen::MatrixXf products = planes.transpose() * planes;
  const Eigen::MatrixXf axes =
      Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>(products.cast<double>()).eigenvectors().cast<float>();
  const Planes components = planes * axes;
  Planes result = Planes::Zero(planes.rows(), planes.cols());
  // The strongest is last. After one with no signal, the weaker have none either.
  for (Eigen::Index i = axes.cols() - 1; i >= 0; --i) {
    const Plane spectrum = forward(plane_of(components, i));
    const Eigen::ArrayXf signal = signal_in(spectrum, noise);
    if (signal.isZero(0)) break;
    const Plane kept = inverse(spectrum * spread(signal / (signal + noise)));
    result.noalias() += kept.matrix().reshaped() * axes.col(i).transpose();
  }
  return result;
}

}  // namespace beadloop::calibrating
