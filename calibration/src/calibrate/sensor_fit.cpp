#include "calibrate/sensor_fit.hpp"

#include "calibrate/mode_sums.hpp"

namespace beadloop::calibrating {
namespace {

// With no motion to go by, the sensor gets half. That guess weighs as much as a measurement of the share with
// a standard deviation of a half.
constexpr float kGuessedShare = 0.5F;
constexpr float kGuessWeight = 4;
// The measured share counts only beyond so many standard deviations, or a bead's shape would let in noise.
constexpr float kShareSigmas = 2;
// Beyond these, a pixel is dead, hot or under something opaque, and is better left out than scaled.
constexpr float kMinGain = 0.3F;
constexpr float kMaxGain = 2;

/// The pattern's edge stands for all that lies beyond it, so it takes their gradients too. Losing those would
/// look like a strong, smooth pattern.
Plane folded(Plane wide, int rim) {
  for (int axis = 0; axis < 2; ++axis) {
    Plane inner = wide.middleCols(rim, wide.cols() - 2 * Eigen::Index{rim});
    inner.leftCols(1) += wide.leftCols(rim).rowwise().sum();
    inner.rightCols(1) += wide.rightCols(rim).rowwise().sum();
    wide = inner.transpose();
  }
  return wide;
}

}  // namespace

void SensorFit::learn(const Residual& residual, std::span<const Point> shifts, const Eigen::MatrixXf& modes,
                      const Spectra& spectra, double min_power) {
  const auto side = static_cast<int>(pattern_.rows());
  const auto frames = std::ssize(shifts);
  double furthest_px = 0;
  for (const Point& shift : shifts)
    furthest_px = std::max({furthest_px, std::abs(shift.x_px), std::abs(shift.y_px)});
  const int rim = static_cast<int>(furthest_px) + 3;
  const auto on_sensor = [&](const Eigen::Ref<const Plane>& plane, Eigen::Index frame) {
    return filtered(plane, Stencil::of_samples(-shifts[frame].x_px - rim),
                    Stencil::of_samples(-shifts[frame].y_px - rim), side + 2 * rim, Beyond::zero);
  };
  // The gradient is the sum, on the sensor, of what no change of the bead's image could explain.
  ModeSums sums(modes, side);
  Plane total = Plane::Zero(side + 2 * rim, side + 2 * rim);
  for (Eigen::Index frame = 0; frame < frames; ++frame) {
    const Plane own = residual(frame);
    sums.add(own);
    total += on_sensor(own, frame);
  }
  Plane gradient = total;
  sums.for_each_fitted([&](Eigen::Index frame, const auto& fitted) { gradient -= on_sensor(fitted, frame); });

  const auto [kept, moving] = ShiftResponse(shifts, modes, side);
  const auto count = static_cast<float>(frames);
  const Plane curvature = count * moving;
  const Eigen::ArrayXf seen_noise = sums.noise(spectra);
  const Eigen::ArrayXf noise = seen_noise / spectra.means_of(kept);
  const Plane slope = spectra.forward(folded(gradient, rim));
  if (prior_.size() == 0) {
    // Shifting there and back has weakened the finest waves, and their noise with them.
    const Plane fixed = spectra.forward(total.block(rim, rim, side, side)) / (count * kept);
    const Eigen::ArrayXf fixed_noise = noise * spectra.means_of(kept.inverse()) / count;
    const Eigen::ArrayXf signal = spectra.signal_in(fixed, fixed_noise);
    const Eigen::ArrayXf weight = kGuessWeight * noise / spectra.counts();
    const Eigen::ArrayXf evidence = spectra.means_of(curvature * fixed.square());
    const Eigen::ArrayXf chance = kShareSigmas * (evidence * noise / spectra.counts()).sqrt();
    const Eigen::ArrayXf moved = (spectra.means_of(slope * fixed) - chance).max(0);
    const Eigen::ArrayXf share = ((moved + kGuessedShare * weight) / (evidence + weight)).min(1);
    power_ = share * signal;
    prior_ = fixed * spectra.spread(power_ / (signal + fixed_noise));
  }
  const Plane trust = spectra.spread(power_ / noise);
  const Plane measured = slope + curvature * spectra.forward(pattern_);
  pattern_ = spectra.inverse((prior_ + trust * measured) / (1 + trust * curvature))
                 .max(kMinGain - 1)
                 .min(kMaxGain - 1);
  is_flat_ = !(pattern_.square().mean() > min_power);
  if (is_flat_) pattern_.setZero();
}

}  // namespace beadloop::calibrating
