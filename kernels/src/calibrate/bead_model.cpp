#include "calibrate/bead_model.hpp"

#include <fmt/core.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <numeric>

#include "calibrate/axial_fit.hpp"
#include "calibrate/radial_fit.hpp"
#include "spline.hpp"

namespace beadloop::kernels {
namespace {

constexpr double kLeastSignificance = 8;

/// A frame in which the bead was seen.
struct Sighting {
  const Crop* crop;
  double z;
  RadialFit fit;
};

/// The spline surface in counts, [z knot][radial knot], at the stack's mean brightness.
std::vector<float> fit_surface(const std::vector<Sighting>& sightings, const SplineGrid& grid) {
  const int knots = grid.radial_knots;
  const auto frames = std::ssize(sightings);
  Eigen::MatrixXd profiles(frames, knots);
  Eigen::MatrixXd normal = 1e-3 * Eigen::MatrixXd::Identity(knots, knots);
  std::vector<double> z;
  for (const Sighting& sighting : sightings) {
    profiles.row(std::ssize(z)) = sighting.fit.coefficients;
    z.push_back(sighting.z);
    for (int k = 0; k < 4; ++k) normal.diagonal(k) += sighting.fit.normal.col(k).head(knots - k) / frames;
  }
  // In these coordinates a distance between profiles is the distance between their images.
  const Eigen::MatrixXd whiten = normal.selfadjointView<Eigen::Upper>().llt().matrixL();
  const Eigen::RowVectorXd flat = Eigen::RowVectorXd::Ones(knots) * whiten;
  Eigen::MatrixXd rings = profiles * whiten;
  const Eigen::VectorXd levels = rings * flat.transpose() / flat.squaredNorm();
  rings -= levels * flat;

  // The light flickers, and the camera's black level is unknown. So each frame's contrast is measured
  // against a first surface, and taken out before the final one.
  const AxialFit axial(grid, z);
  const Eigen::MatrixXd first = axial.basis() * axial.surface(rings);
  const Eigen::ArrayXd contrasts = (rings.cwiseProduct(first).rowwise().sum().array() + 1e-30) /
                                   (first.rowwise().squaredNorm().array() + 1e-30);
  rings.array().colwise() /= contrasts.max(0.5);
  const Eigen::MatrixXd surface = axial.surface(rings).rowwise() + levels.mean() * flat;

  const Eigen::MatrixXf by_column =
      whiten.transpose().triangularView<Eigen::Upper>().solve(surface.transpose()).cast<float>();
  return {by_column.data(), by_column.data() + by_column.size()};
}

/// Fits variance = gain * (intensity + offset) by a straight line through the noise samples.
void fit_noise(const std::vector<Sighting>& sightings, BeadModel& model) {
  std::array<NoiseSample, kNoiseBins> bins{};
  for (const Sighting& sighting : sightings) {
    for (int i = 0; i < kNoiseBins; ++i) {
      bins[i].count += sighting.fit.noise[i].count;
      bins[i].intensity += sighting.fit.noise[i].intensity;
      bins[i].variance += sighting.fit.noise[i].variance;
    }
  }
  Eigen::Matrix2d normal = Eigen::Matrix2d::Zero();
  Eigen::Vector2d right = Eigen::Vector2d::Zero();
  NoiseSample all{.count = 1e-30};
  for (const NoiseSample& bin : bins) {
    all = {all.count + bin.count, all.intensity + bin.intensity, all.variance + bin.variance};
    if (bin.count < 50 || bin.variance <= 0) continue;
    const double variance = bin.variance / bin.count;
    const Eigen::Vector2d row(bin.intensity / bin.count, 1);
    normal += bin.count / (variance * variance) * row * row.transpose();
    right += bin.count / variance * row;
  }
  const Eigen::Vector2d line = normal.ldlt().solve(right);

  // The offset's limits keep every weight positive and finite, and float arithmetic precise.
  const auto [darkest, brightest] = std::ranges::minmax(model.intensity);
  const double level = all.intensity / all.count;
  const double scale = std::max<double>(std::abs(level), brightest - darkest);
  const double lowest = 0.1 * (level - darkest) - darkest;
  const double highest = std::max(lowest, 10 * scale);
  const double offset = line(0) > 0 ? std::clamp(line(1) / line(0), lowest, highest) : highest;
  model.noise_offset = static_cast<float>(offset);
  model.noise_gain =
      static_cast<float>(std::max(all.variance / all.count, 1e-10 * scale * scale) / (level + offset));
}

/// What the finished model leaves of a frame, in the units of BeadModel::residual.
double residual_of(const Sighting& sighting, const BeadModel& model, const SplineGrid& grid) {
  const ImageView region = sighting.crop->pixels.view();
  const std::vector<float> pixels = to_floats(region);
  const Profile profile(grid, model.intensity, sighting.z);
  const auto per_px = static_cast<float>(1 / grid.radial_step_px);
  const auto mean = static_cast<float>(sighting.fit.mean);
  // Level, contrast and z are free, as they will be in tracking; the last column is the residual.
  Eigen::Matrix4d sums = Eigen::Matrix4d::Zero();
  double count = 0;
  for_each_pixel(region.format.width, sighting.fit.pose, grid,
                 [&](int i, float, float, float r, float light) {
                   const SplinePlace place = radial_place(r * per_px);
                   const float value = place.value(profile.value.data());
                   const Eigen::Vector4d row(1, value - mean, place.value(profile.z_slope.data()),
                                             pixels[i] / light - value);
                   sums.noalias() += row * (row.transpose() / (value + model.noise_offset));
                   ++count;
                 });
  const Eigen::Vector3d right = sums.topRightCorner<3, 1>();
  const double left = sums(3, 3) - right.dot(sums.topLeftCorner<3, 3>().ldlt().solve(right));
  return std::max(left, 0.0) / (count - 7);
}

/// The residual at each height of the grid: the mean over the nearest frames.
std::vector<float> fit_residuals(const std::vector<Sighting>& sightings, const BeadModel& model,
                                 const SplineGrid& grid) {
  std::vector<double> residuals;
  residuals.reserve(sightings.size());
  for (const Sighting& sighting : sightings) residuals.push_back(residual_of(sighting, model, grid));
  std::vector<float> smoothed;
  for (int z = 0; z <= grid.z_intervals; ++z) {
    double sum = 0;
    double weights = 0;
    for (std::size_t i = 0; i < sightings.size(); ++i) {
      const double weight = 1 / (1 + std::pow(sightings[i].z - z, 4));
      sum += weight * residuals[i];
      weights += weight;
    }
    smoothed.push_back(static_cast<float>(sum / weights));
  }
  return smoothed;
}

/// Why these sightings cannot make a model, or nothing.
std::string shortfall(const std::vector<Sighting>& sightings, std::size_t frames, const SplineGrid& grid) {
  if (sightings.empty()) return "no rings were seen at its place";
  const auto [lowest, highest] = std::ranges::minmax_element(sightings, {}, &Sighting::z);
  const bool whole_range = lowest->z < 0.05 * grid.z_intervals && highest->z > 0.95 * grid.z_intervals;
  if (whole_range && 5 * sightings.size() >= 4 * frames && sightings.size() >= 4) return {};
  return fmt::format("its rings were seen in only {} of {} frames", sightings.size(), frames);
}

/// Whether the rings change with z by more than the noise of a frame, anywhere in the range.
bool changes_with_z(const BeadModel& model, const SplineGrid& grid) {
  const Eigen::Map<const Eigen::MatrixXf> surface(model.intensity.data(), grid.radial_knots, grid.z_knots());
  const auto inner = surface.middleCols(1, grid.z_intervals + 1);
  const Eigen::VectorXf spread =
      (inner.colwise() - inner.rowwise().mean()).rowwise().squaredNorm() / inner.cols();
  const Eigen::VectorXf pixels =
      Eigen::VectorXf::LinSpaced(grid.radial_knots, 0.5F, static_cast<float>(grid.radial_knots) - 0.5F) *
      static_cast<float>(6.28 * grid.radial_step_px * grid.radial_step_px);
  const int inscribed = 2 * grid.radial_knots / 3;
  const float variance = model.noise_gain * (inner.mean() + model.noise_offset);
  return spread.head(inscribed).dot(pixels.head(inscribed)) >
         variance * static_cast<float>(grid.radial_knots);
}

}  // namespace

LearntBead learn_bead(std::span<const Crop> crops, std::span<const double> z, const SplineGrid& grid) {
  std::vector<Sighting> sightings;
  Point sum;
  for (std::size_t i = 0; i < crops.size(); ++i) {
    RadialFit fit = fit_radial(crops[i].pixels.view(), crops[i].centre, grid);
    if (!(fit.significance > kLeastSignificance)) continue;
    sum.x_px += crops[i].corner.x_px + fit.pose.centre.x_px;
    sum.y_px += crops[i].corner.y_px + fit.pose.centre.y_px;
    sightings.push_back({&crops[i], z[i], std::move(fit)});
  }
  BeadModel model{.failure = shortfall(sightings, crops.size(), grid)};
  if (!model.usable()) return {model, {}};

  model.intensity = fit_surface(sightings, grid);
  fit_noise(sightings, model);
  if (!changes_with_z(model, grid))
    return {{.failure = "its rings do not change with z; did the focus move?"}, {}};
  model.residual = fit_residuals(sightings, model, grid);
  const auto count = static_cast<double>(sightings.size());
  return {model, {sum.x_px / count, sum.y_px / count}};
}

}  // namespace beadloop::kernels
