#include "calibrate/sensor_fit.hpp"

#include <numbers>

#include "calibrate/layer.hpp"

namespace beadloop::kernels {
namespace {

// With no motion to go by, the sensor gets half. That guess weighs as much as a measurement of the share with
// a standard deviation of a half.
constexpr float kGuessedShare = 0.5F;
constexpr float kGuessWeight = 4;
// Beyond these, a pixel is dead, hot or under something opaque, and is better left out than scaled.
constexpr float kMinGain = 0.3F;
constexpr float kMaxGain = 2;

/// For a wave of each frequency along one axis of the sensor, the mean share of its power that is left in the
/// bead's grid, and the share that the modes then cannot take for the bead's own.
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

void SensorFit::learn(const Residual& residual, std::span<const Point> shifts, const Eigen::MatrixXf& modes,
                      const Spectra& spectra, double min_power) {
  const auto side = static_cast<int>(pattern_.rows());
  const auto frames = std::ssize(shifts);
  const auto on_sensor = [&](const Eigen::Ref<const Plane>& plane, Eigen::Index frame) {
    return filtered(plane, Stencil::of_samples(-shifts[frame].x_px), Stencil::of_samples(-shifts[frame].y_px), side,
                    Beyond::zero);
  };
  // The gradient is the sum, on the sensor, of what no change of the bead's image could explain.
  ModeSums sums(modes, side);
  Plane total = Plane::Zero(side, side);
  for (Eigen::Index frame = 0; frame < frames; ++frame) {
    const Plane own = residual(frame);
    sums.add(own);
    total += on_sensor(own, frame);
  }
  Plane gradient = total;
  constexpr Eigen::Index kFramesAtOnce = 16;
  for (Eigen::Index first = 0; first < frames; first += kFramesAtOnce) {
    const Planes fitted = sums.amplitudes() * modes.middleRows(first, std::min(kFramesAtOnce, frames - first)).transpose();
    for (Eigen::Index i = 0; i < fitted.cols(); ++i) gradient -= on_sensor(plane_of(fitted, i), first + i);
  }

  const auto [kept_x, moved_x] = responses(shifts, &Point::x_px, modes, side);
  const auto [kept_y, moved_y] = responses(shifts, &Point::y_px, modes, side);
  const auto count = static_cast<float>(frames);
  const Plane kept = kept_x * kept_y.transpose();
  const Plane curvature =
      count * (moved_x * kept_y.transpose() + (kept_x - moved_x) * moved_y.transpose()).array();
  const Eigen::ArrayXf seen_noise = sums.noise(spectra);
  const Eigen::ArrayXf noise = seen_noise / spectra.means_of(kept);
  const Plane slope = spectra.forward(gradient);
  if (prior_.size() == 0) {
    // Shifting there and back has weakened the finest waves, and their noise with them.
    const Plane fixed = spectra.forward(total) / (count * kept);
    const Eigen::ArrayXf fixed_noise = noise * spectra.means_of(kept.inverse()) / count;
    const Eigen::ArrayXf signal = spectra.signal_in(fixed, fixed_noise);
    const Eigen::ArrayXf weight = kGuessWeight * noise / spectra.counts();
    const Eigen::ArrayXf share = ((spectra.means_of(slope * fixed) + kGuessedShare * weight) /
                                  (spectra.means_of(curvature * fixed.square()) + weight))
                                     .max(0)
                                     .min(1);
    power_ = share * signal;
    prior_ = fixed * spectra.spread(power_ / (signal + fixed_noise));
  }
  const Plane trust = spectra.spread(power_ / noise);
  const Plane measured = slope + curvature * spectra.forward(pattern_);
  pattern_ = spectra.inverse((prior_ + trust * measured) / (1 + trust * curvature)).max(kMinGain - 1).min(kMaxGain - 1);
  if (!(pattern_.square().mean() > min_power)) pattern_.setZero();
}

}  // namespace beadloop::kernels
