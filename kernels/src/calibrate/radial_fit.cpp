#include "calibrate/radial_fit.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "spline.hpp"

namespace beadloop::kernels {
namespace {

constexpr int kMostIterations = 8;
constexpr double kSettledPx = 0.01;

/// What the pixels of one radial interval add to the spline's normal equations.
struct Interval {
  Eigen::Matrix4f normal = Eigen::Matrix4f::Zero();
  Eigen::Vector4f right = Eigen::Vector4f::Zero();
};

/// Fits the spline for a fixed pose, to the pixels less `fit.mean`.
void fit_profile(const std::vector<float>& pixels, int roi_px, const SplineGrid& grid,
                 const Eigen::MatrixXd& penalty, RadialFit& fit) {
  const int knots = grid.radial_knots;
  const auto per_px = static_cast<float>(1 / grid.radial_step_px);
  const auto mean = static_cast<float>(fit.mean);
  std::vector<Interval> intervals(knots - 1);
  for_each_pixel(roi_px, fit.pose, grid, [&](int i, float, float, float r, float light) {
    const SplinePlace place = radial_place(r * per_px);
    const Weights w = spline_weights(place.t);
    const Eigen::Vector4f basis(w.w0, w.w1, w.w2, w.w3);
    intervals[place.first].normal.noalias() += basis * basis.transpose();
    intervals[place.first].right += basis * (pixels[i] / light - mean);
  });

  Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(knots, knots);
  Eigen::VectorXd right = Eigen::VectorXd::Zero(knots);
  for (int first = 0; first < std::ssize(intervals); ++first) {
    for (int i = 0; i < 4; ++i) {
      right(unmirrored(first + i)) += intervals[first].right(i);
      for (int j = 0; j < 4; ++j)
        normal(unmirrored(first + i), unmirrored(first + j)) += intervals[first].normal(i, j);
    }
  }
  fit.normal.setZero(knots, 4);
  for (int k = 0; k < 4; ++k) fit.normal.col(k).head(knots - k) = normal.diagonal(k);
  fit.coefficients = (normal + penalty).llt().solve(right).array() + fit.mean;
}

/// One Gauss-Newton step of the pose against the fitted profile. Also leaves the model and the residual.
Eigen::Vector4d pose_step(const std::vector<float>& pixels, int roi_px, const SplineGrid& grid,
                          const RadialFit& fit, std::vector<float>& model) {
  std::vector<float> row(grid.radial_knots + kMirrored);
  for (int i = 0; i < std::ssize(row); ++i) row[i] = static_cast<float>(fit.coefficients(unmirrored(i)));
  const auto per_px = static_cast<float>(1 / grid.radial_step_px);
  Eigen::Matrix4f normal = Eigen::Matrix4f::Zero();
  Eigen::Vector4f right = Eigen::Vector4f::Zero();
  model.assign(pixels.size(), kUnknown);
  for_each_pixel(roi_px, fit.pose, grid, [&](int i, float dx, float dy, float r, float light) {
    const SplinePlace place = radial_place(r * per_px);
    const float value = place.value(row.data());
    const float inward = -light * place.slope(row.data()) * per_px / r;
    const Eigen::Vector4f column(inward * dx, inward * dy, value * dx, value * dy);
    model[i] = light * value;
    normal.noalias() += column * column.transpose();
    right += column * (pixels[i] - model[i]);
  });
  return normal.cast<double>().ldlt().solve(right.cast<double>());
}

/// Differences across each 2x2 block cancel what the radial model misses smoothly, and leave the noise.
void sample_noise(const std::vector<float>& pixels, const std::vector<float>& model, int roi_px,
                  float full_scale, RadialFit& fit) {
  double unexplained = 0;
  double spread = 0;
  double count = 0;
  for (int y = 0; y + 1 < roi_px; ++y) {
    for (int x = 0; x + 1 < roi_px; ++x) {
      const int a = y * roi_px + x;
      const int b = a + roi_px;
      const auto residual = [&](int i) { return pixels[i] - model[i]; };
      const float difference = 0.5F * (residual(a) - residual(a + 1) - residual(b) + residual(b + 1));
      if (std::isnan(difference)) continue;
      unexplained += residual(a) * residual(a);
      spread += (pixels[a] - fit.mean) * (pixels[a] - fit.mean);
      ++count;
      if (std::max({pixels[a], pixels[a + 1], pixels[b], pixels[b + 1]}) >= full_scale) continue;
      const double intensity = 0.25 * (model[a] + model[a + 1] + model[b] + model[b + 1]);
      const double relative = intensity / (std::abs(fit.mean) + 1e-30);
      NoiseSample& bin =
          fit.noise[static_cast<int>(std::clamp(relative * kNoiseBins / 2, 0.0, kNoiseBins - 1.0))];
      bin.count += 1;
      bin.intensity += intensity;
      bin.variance += difference * difference;
    }
  }
  // Noise alone lets each coefficient explain one pixel's worth of variance.
  const auto knots = static_cast<double>(fit.coefficients.size());
  const double explained =
      (spread - unexplained) / (unexplained / count + 1e-12 * fit.mean * fit.mean + 1e-30);
  fit.significance = (explained - knots) / std::sqrt(2 * knots);
}

}  // namespace

Eigen::MatrixXd roughness_penalty(int knots) {
  Eigen::MatrixXd penalty = Eigen::MatrixXd::Zero(knots, knots);
  const auto add = [&](std::initializer_list<double> taps, double weight) {
    const int length = static_cast<int>(taps.size());
    for (int first = 0; first + length <= knots + kMirrored; ++first) {
      for (int i = 0; i < length; ++i) {
        for (int j = 0; j < length; ++j) {
          penalty(unmirrored(first + i), unmirrored(first + j)) += weight * taps.begin()[i] * taps.begin()[j];
        }
      }
    }
  };
  add({1, -4, 6, -4, 1}, 2e-3);
  add({1, -1}, 1e-3);
  return penalty;
}

RadialFit fit_radial(const ImageView& region, Point start, const SplineGrid& grid) {
  const int roi_px = region.format.width;
  const std::vector<float> pixels = to_floats(region);
  const Eigen::MatrixXd penalty = roughness_penalty(grid.radial_knots);
  RadialFit fit{.pose = {start}};
  fit.mean = Eigen::Map<const Eigen::VectorXf>(pixels.data(), std::ssize(pixels)).cast<double>().mean();
  if (!std::isfinite(fit.mean)) return fit;

  std::vector<float> model;
  for (int iteration = 1;; ++iteration) {
    fit_profile(pixels, roi_px, grid, penalty, fit);
    const Eigen::Vector4d step = pose_step(pixels, roi_px, grid, fit, model);
    const double distance = step.head<2>().norm();
    if (!step.allFinite()) break;
    const double share = 1 / std::max(distance, 1.0);
    // The light must stay positive over the whole region.
    const double steepest = 0.4 / roi_px;
    fit.pose = {{fit.pose.centre.x_px + share * step(0), fit.pose.centre.y_px + share * step(1)},
                std::clamp(fit.pose.tilt_x + step(2), -steepest, steepest),
                std::clamp(fit.pose.tilt_y + step(3), -steepest, steepest)};
    // The profile feels a small error of the pose only in second order, so it need not be fitted again.
    const bool settled = distance < kSettledPx && step.tail<2>().norm() * roi_px < 0.01;
    if (settled || iteration == kMostIterations) break;
  }
  sample_noise(pixels, model, roi_px, region.format.full_scale, fit);
  return fit;
}

}  // namespace beadloop::kernels
