#include "calibrate/wobble.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/median.hpp"
#include "kernel_names.hpp"
#include "spline.hpp"

namespace beadloop::calibrating {
namespace {

// Rings are blurred by this share of the region before their pace is taken, since the finest are the least
// well known.
constexpr double kBlurShare = 0.02;
// The trend of the pace is a spline of so many intervals, with a penalty on these differences.
constexpr int kTrendIntervals = 32;
constexpr int kPenalisedOrder = 3;
// A trend with more degrees of freedom than this follows the focus, and not the optics.
constexpr double kMaxTrendDof = 12;
// The correlations from one frame to the next that the bead's motion may have.
constexpr std::array kMemories{0.0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.88, 0.94, 0.97};
// Motion counts when it is this many error bars.
constexpr double kMinErrorBars = 1.5;
// The image takes up some of a bead's motion, and the frames show the rest. Debris in the stack ripples the
// pace too, but then the ripples ask for far more motion than the frames show: over 3 times as much, against
// up to 1.6.
constexpr double kMaxMotionOverSeen = 2.5;
// A sweep counts as coming back if its heights leave this share of the variance of its times unexplained.
constexpr double kMinReturningShare = 0.5;
// Fewer frames do not show how the bead moves.
constexpr std::size_t kMinFrames = 20;

/// The logarithm of how fast the rings change with z, at these heights. Light that spreads changes as fast as
/// its Laplacian is large, so the pace is taken relative to that. It then hardly depends on z.
Eigen::VectorXd log_pace(const BeadModel& model, const SplineGrid& grid, int roi_px,
                         const Eigen::VectorXd& z) {
  const double radius_px = std::min(0.5 * roi_px, grid.radius_px());
  const Eigen::ArrayXd radii = Eigen::ArrayXd::LinSpaced(roi_px, 0.5, roi_px - 0.5) * radius_px / roi_px;
  const Eigen::ArrayXd weights = radii.sqrt() * (1 - (radii / radius_px).square());
  const double blur_px = kBlurShare * roi_px;
  // Samples of the profile from one side of the bead to the other, blurred and weighted.
  const Eigen::ArrayXd across =
      Eigen::ArrayXd::LinSpaced(4 * roi_px + 1, -1.25 * radius_px, 1.25 * radius_px);
  Eigen::MatrixXd value(roi_px, across.size());
  Eigen::MatrixXd laplacian(roi_px, across.size());
  for (int i = 0; i < roi_px; ++i) {
    const Eigen::ArrayXd t = (across - radii(i)) / blur_px;
    const Eigen::ArrayXd bell = weights(i) * (-0.5 * t.square()).exp();
    value.row(i) = bell;
    laplacian.row(i) = bell * (t.square() - 1 + t * blur_px / radii(i));
  }
  const auto samples_at = [&](double height) -> Eigen::VectorXd {
    const Profile profile(grid, model.intensity, height);
    const Eigen::ArrayXd samples = across.unaryExpr([&](double r) -> double { return profile.at(grid, r); });
    return samples - samples(0);
  };
  const Eigen::VectorXd flat = weights.matrix().normalized();
  const auto without = [](const Eigen::VectorXd& vector, const Eigen::VectorXd& unit) -> Eigen::VectorXd {
    return vector - vector.dot(unit) * unit;
  };
  return z.unaryExpr([&](double height) {
    const Eigen::VectorXd samples = samples_at(height);
    const Eigen::VectorXd change = value * (samples_at(height + 0.25) - samples_at(height - 0.25));
    // A change of the light is no change of height.
    const Eigen::VectorXd rings = without(value * samples, flat).normalized();
    return std::log((without(without(change, flat), rings).norm() + 1e-30) /
                    ((laplacian * samples).norm() + 1e-30));
  });
}

/// A spline on the grid whose slope is the logarithm of the pace, less its mean. A stretch of the image by a
/// small share shows in it as the shift that the stretch adds up to.
Eigen::VectorXd summed_pace(const BeadModel& model, const SplineGrid& grid, int roi_px) {
  const int intervals = grid.z_intervals;
  const Eigen::VectorXd z = Eigen::VectorXd::LinSpaced(2 * intervals + 1, 0, intervals);
  Eigen::ArrayXd slopes = log_pace(model, grid, roi_px, z.head(2 * intervals).array() + 0.25);
  slopes -= slopes.mean();
  Eigen::VectorXd sums = Eigen::VectorXd::Zero(z.size());
  for (Eigen::Index i = 0; i < slopes.size(); ++i) sums(i + 1) = sums(i) + 0.5 * slopes(i);
  const Eigen::MatrixXd basis = spline_basis(intervals, z);
  return (basis.transpose() * basis).ldlt().solve(basis.transpose() * sums);
}

/// A smooth curve through values whose noise remembers its past.
struct Trend {
  Eigen::VectorXd coefficients;
  Eigen::MatrixXd covariance;
  double dof = 0;
  double noise = 0;
};

/// The stiffness and the memory are those of the highest restricted likelihood. Cross-validation would take
/// the bead's slow motion for the trend.
Trend most_likely_trend(const Eigen::MatrixXd& basis, const Eigen::VectorXd& values) {
  const Eigen::Index knots = basis.cols();
  const Eigen::Index last = values.size() - 1;
  Eigen::MatrixXd differences = Eigen::MatrixXd::Identity(knots, knots);
  for (int order = 0; order < kPenalisedOrder; ++order)
    differences = (differences.bottomRows(knots - order - 1) - differences.topRows(knots - order - 1)).eval();
  const Eigen::MatrixXd penalty = differences.transpose() * differences;
  const auto dof = static_cast<double>(values.size() - kPenalisedOrder);
  Trend best;
  double least_deviance = std::numeric_limits<double>::infinity();
  for (const double memory : kMemories) {
    // What is new in each frame.
    Eigen::MatrixXd news(values.size(), knots + 1);
    news << basis, values;
    news.bottomRows(last) -= (memory * news.topRows(last)).eval();
    news.row(0) *= std::sqrt(1 - memory * memory);
    const Eigen::MatrixXd sums = news.transpose() * news;
    const Eigen::MatrixXd normal = sums.topLeftCorner(knots, knots);
    const Eigen::VectorXd products = sums.col(knots).head(knots);
    for (int exponent = 18; exponent >= -6; --exponent) {
      const double stiffness = std::pow(10.0, exponent / 2.0);
      const Eigen::LDLT<Eigen::MatrixXd> solver(normal + stiffness * penalty);
      const Eigen::VectorXd coefficients = solver.solve(products);
      const double squares = std::max(sums(knots, knots) - coefficients.dot(products), 1e-30);
      const double deviance = dof * std::log(squares) + solver.vectorD().array().log().sum() -
                              static_cast<double>(differences.rows()) * std::log(stiffness) -
                              std::log(1 - memory * memory);
      if (!(deviance < least_deviance)) continue;
      least_deviance = deviance;
      const Eigen::MatrixXd inverse = solver.solve(Eigen::MatrixXd::Identity(knots, knots));
      best = {coefficients, inverse * squares / dof, inverse.cwiseProduct(normal).sum(),
              std::sqrt(squares / dof / (1 - memory * memory))};
    }
  }
  return best;
}

/// Takes a spline with so many intervals to its slopes over steps of kScaleStepUm, all along the range.
Eigen::MatrixXd slopes_over_steps(int intervals, const SplineGrid& grid) {
  const double step = std::min(kScaleStepUm / (grid.z_max_um - grid.z_min_um), 1.0);
  const Eigen::ArrayXd from = Eigen::ArrayXd::LinSpaced(grid.z_intervals, 0, 1 - step);
  return (spline_basis(intervals, (from + step) * intervals) - spline_basis(intervals, from * intervals)) /
         (step * grid.z_intervals);
}

/// A sweep that goes up and back down shows a steady drift of the focus as a difference between its two ways.
/// That cancels in the learnt image, so it is no wobble. In a sweep one way, it cannot be told from the
/// scale.
Eigen::VectorXd without_drift(const Eigen::VectorXd& strays, const Eigen::VectorXd& z,
                              const Eigen::VectorXd& frames, int intervals) {
  const Eigen::MatrixXd cubics = spline_basis(1, z / intervals);
  const Eigen::VectorXd time =
      frames - cubics * (cubics.transpose() * cubics).ldlt().solve(cubics.transpose() * frames);
  if (!(time.squaredNorm() > kMinReturningShare * (frames.array() - frames.mean()).square().sum()))
    return strays;
  return strays - time * time.dot(strays) / time.squaredNorm();
}

/// From one height to the next. It is 0 where most planes have several frames.
double usual_gap(std::vector<double> heights) {
  std::ranges::sort(heights);
  std::adjacent_difference(heights.begin(), heights.end(), heights.begin());
  std::ranges::sort(heights);
  return heights[heights.size() / 3];
}

}  // namespace

Wobble find_wobble(const BeadModel& model, std::span<const Sighting> sightings, const SplineGrid& grid,
                   int roi_px) {
  std::vector<double> logged;
  std::vector<double> fitted;
  std::vector<double> error_bars;
  std::vector<double> frames;
  for (const Sighting& sighting : sightings) {
    if (!sighting.fitted()) continue;
    frames.push_back(static_cast<double>(&sighting - sightings.data()));
    logged.push_back(sighting.z);
    fitted.push_back(sighting.poses[0].z);
    error_bars.push_back(sighting.result.sigma_z);
  }
  if (logged.size() < kMinFrames) return {};
  const Eigen::Map<const Eigen::VectorXd> z(logged.data(), std::ssize(logged));
  const Eigen::VectorXd strays =
      without_drift(Eigen::Map<const Eigen::VectorXd>(fitted.data(), z.size()) - z, z,
                    Eigen::Map<const Eigen::VectorXd>(frames.data(), z.size()), grid.z_intervals);
  // The strays are the bead's motion less what the model has taken up, and that is in the summed pace.
  const Eigen::VectorXd pace = summed_pace(model, grid, roi_px);
  const Trend trend = most_likely_trend(spline_basis(kTrendIntervals, z * kTrendIntervals / grid.z_intervals),
                                        strays + spline_basis(grid.z_intervals, z) * pace);
  if (trend.coefficients.size() == 0) return {};
  const Eigen::VectorXd shifts = knot_change(kTrendIntervals, grid.z_intervals) * trend.coefficients - pace;
  const Eigen::MatrixXd slopes = slopes_over_steps(kTrendIntervals, grid);
  const double scale_variance = (slopes * trend.covariance).cwiseProduct(slopes).rowwise().sum().mean();
  // Only frames at about the same height show that it was the bead that moved.
  const double seen = std::sqrt(strays.squaredNorm() / static_cast<double>(z.size()));
  if (seen > std::max(kMinErrorBars * median(std::move(error_bars)), usual_gap(logged)) &&
      trend.dof < kMaxTrendDof && trend.noise < kMaxMotionOverSeen * seen)
    return {trend.noise, std::sqrt(scale_variance), shifts};
  const Eigen::ArrayXd stretches = slopes_over_steps(grid.z_intervals, grid) * shifts;
  return {.scale_error = std::sqrt(scale_variance + stretches.square().mean())};
}

}  // namespace beadloop::calibrating
