#include "calibrate/radial_fit.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace beadloop::kernels {
namespace {

constexpr int kMostIterations = 8;
constexpr double kSettledPx = 0.01;
// In standard deviations.
constexpr double kLeastSignificance = 8;

float light_at(const Pose& pose, float dx, float dy) {
  return static_cast<float>(1 + pose.tilt_x * dx + pose.tilt_y * dy);
}

double mean_of(const std::vector<float>& pixels) {
  return std::accumulate(pixels.begin(), pixels.end(), 0.0) / static_cast<double>(pixels.size());
}

float brightest_pair(const std::vector<float>& pixels, std::size_t width) {
  float brightest = std::numeric_limits<float>::lowest();
  for (std::size_t i = width; i < pixels.size(); ++i)
    brightest = std::max(brightest, std::min(pixels[i - width], pixels[i]));
  return brightest;
}

/// Fits the spline for a fixed pose.
void fit_profile(const std::vector<float>& pixels, int roi_px, const SplineGrid& grid, RadialFit& fit) {
  const auto per_px = static_cast<float>(1 / grid.radial_step_px);
  const auto mean = static_cast<float>(fit.mean);
  ProfileSums<1> sums(grid.radial_knots);
  for_each_pixel(roi_px, fit.pose.centre, grid, [&](int i, float dx, float dy, float r) {
    sums.add(r * per_px, ProfileSums<1>::Factors(1), 1, pixels[i] / light_at(fit.pose, dx, dy) - mean);
  });
  const ProfileEquations equations = sums.equations();
  fit.band = equations.band;
  fit.coefficients = equations.solve(Eigen::VectorXd::Zero(grid.radial_knots)).array() + fit.mean;
}

/// One Gauss-Newton step of the pose against the fitted profile. Also leaves the model, with NaN beyond it.
Eigen::Vector4d pose_step(const std::vector<float>& pixels, int roi_px, const SplineGrid& grid,
                          const RadialFit& fit, std::vector<float>& model) {
  std::vector<float> row(grid.radial_knots + kMirrored);
  for (int i = 0; i < std::ssize(row); ++i) row[i] = static_cast<float>(fit.coefficients(unmirrored(i)));
  const auto per_px = static_cast<float>(1 / grid.radial_step_px);
  Eigen::Matrix4f normal = Eigen::Matrix4f::Zero();
  Eigen::Vector4f right = Eigen::Vector4f::Zero();
  model.assign(pixels.size(), kUnknown);
  for_each_pixel(roi_px, fit.pose.centre, grid, [&](int i, float dx, float dy, float r) {
    const float light = light_at(fit.pose, dx, dy);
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

bool explains_enough(const std::vector<float>& pixels, const std::vector<float>& model,
                     const RadialFit& fit) {
  double unexplained = 0;
  double spread = 0;
  double count = 0;
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    if (std::isnan(model[i])) continue;
    unexplained += std::pow(pixels[i] - model[i], 2);
    spread += std::pow(pixels[i] - fit.mean, 2);
    ++count;
  }
  // Noise alone lets each coefficient explain one pixel's worth of variance.
  const auto knots = static_cast<double>(fit.coefficients.size());
  const double explained =
      (spread - unexplained) / (unexplained / count + 1e-12 * fit.mean * fit.mean + 1e-30);
  return explained - knots > kLeastSignificance * std::sqrt(2 * knots);
}

}  // namespace

float brightest_feature(const ImageView& region) {
  return brightest_pair(to_floats(region), region.format.width);
}

RadialFit fit_radial(const ImageView& region, Point start, const SplineGrid& grid, NoiseFit& noise) {
  const int roi_px = region.format.width;
  std::vector<float> pixels = to_floats(region);
  // Only a fault of the sensor gets this high.
  const auto mean = static_cast<float>(mean_of(pixels));
  const float ceiling =
      std::min(mean + 3 * std::abs(brightest_pair(pixels, roi_px) - mean), region.format.full_scale);
  for (float& pixel : pixels) pixel = std::min(pixel, ceiling);
  RadialFit fit{.pose = {start}, .mean = mean_of(pixels)};
  if (!std::isfinite(fit.mean)) return fit;

  std::vector<float> model;
  for (int iteration = 1;; ++iteration) {
    fit_profile(pixels, roi_px, grid, fit);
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
  fit.has_rings = explains_enough(pixels, model, fit);
  if (!fit.has_rings) return fit;

  std::vector<float> weights(pixels.size());
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    weights[i] = pixels[i] < ceiling && !std::isnan(model[i]) ? 1 : 0;
    pixels[i] -= model[i];
  }
  noise.add(roi_px, model, pixels, weights);
  return fit;
}

}  // namespace beadloop::kernels
