#include "calibrate/backdrop_fit.hpp"

#include <algorithm>

namespace beadloop::kernels {
namespace {

// A pattern with less than this share of the noise's energy is not worth the slower fit.
constexpr double kLeastEnergy = 0.02;
// Beyond this the pixel is dead, hot or under something opaque, and is better left out than scaled.
constexpr double kDeepestShadow = 0.3;
constexpr double kBrightestSpot = 2;

/// The sum over the 5x5 pixels around each.
Eigen::ArrayXXd gathered(const Eigen::ArrayXXd& values) {
  Eigen::ArrayXXd padded = Eigen::ArrayXXd::Zero(values.rows() + 4, values.cols() + 4);
  padded.block(2, 2, values.rows(), values.cols()) = values;
  Eigen::ArrayXXd sum = 0 * values;
  for (int i = 0; i < 25; ++i) sum += padded.block(i / 5, i % 5, values.rows(), values.cols());
  return sum;
}

}  // namespace

BackdropFit::BackdropFit(int roi_px)
    : roi_px_(roi_px),
      frames_(Eigen::ArrayXXd::Zero(roi_px, roi_px)),
      model_model_(frames_ + 1e-30),
      model_residual_(frames_),
      residual_residual_(frames_) {}

void BackdropFit::add(int x, int y, float pixel, float model, float variance) {
  if (std::min(x, y) < 0 || std::max(x, y) >= roi_px_) return;
  const double residual = pixel - model;
  frames_(x, y) += 1;
  model_model_(x, y) += model * model / variance;
  model_residual_(x, y) += model * residual / variance;
  residual_residual_(x, y) += residual * residual / variance;
}

std::vector<float> BackdropFit::factors() const {
  const Eigen::ArrayXXd change = model_residual_ / model_model_;
  const Eigen::ArrayXXd explained = change * model_residual_;
  const Eigen::ArrayXXd seen = (frames_ > 0).cast<double>();
  // Around each pixel: the variance that changes from frame to frame, and what is fixed beyond chance.
  const Eigen::ArrayXXd changing = gathered(residual_residual_ - explained) / gathered(frames_ - seen).max(1);
  const Eigen::ArrayXXd real = (1 - 1.5 * changing * gathered(seen) / gathered(explained).max(1e-30)).max(0);
  // A neighbour changes too, and its mean is no part of the sensor.
  const Eigen::ArrayXXd share = real / (1 + (changing - 2).max(0).square());
  if ((share * explained).sum() < kLeastEnergy * frames_.sum()) return {};
  const Eigen::ArrayXXf factors =
      (1 + share * change).max(kDeepestShadow).min(kBrightestSpot).inverse().cast<float>();
  return {factors.data(), factors.data() + factors.size()};
}

}  // namespace beadloop::kernels
