#include "calibrate/centre_path.hpp"

#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

#include "kernel_names.hpp"
#include "spline.hpp"

namespace beadloop::calibrating {
namespace {

// What a term must explain of x and y together, in variances. Chance does so once in ten thousand times, and
// a lean that is not there costs more precision than any other fault.
constexpr double kLeastGain = 18;

// Where drift and a lean explain a path about equally it is the lean, because a stack takes only seconds.
// Drift must be better by so many variances, and a lean by the second number for there to be no doubt.
constexpr double kLeastGainOfDrift = 4;
constexpr double kDoubtlessGain = 9;
// A doubtful lean below this is not worth a warning.
constexpr double kHarmlessLeanPx = 0.1;
constexpr int kMinPathFrames = 10;

constexpr int kHats = 6;
constexpr int kShared = 2 * kHats;

/// One height's first-order terms, along x and y, as a sum of other patterns. Each row is a radius.
struct FirstOrder {
  Eigen::MatrixXd terms;
  Eigen::MatrixXd own;        // a shift of the rings, and a slope of the light
  Eigen::MatrixXd shared;     // smooth changes of contrast and of brightness
  Eigen::MatrixXd contrasts;  // how much each of those changes the contrast
  Eigen::MatrixXd ovals;      // the second-order terms

  FirstOrder(const BeadModel& model, std::span<const float> angular, const SplineGrid& grid, int roi_px,
             int z, double level)
      : terms(roi_px, 2),
        own(roi_px, 2),
        shared(roi_px, kShared),
        contrasts(roi_px, kShared),
        ovals(roi_px, 2) {
    const Profile radial(grid, model.intensity, z);
    const auto term = [&](int k) { return Profile(grid, angular.subspan(k * grid.coefficients()), z); };
    const Profile along_x = term(0);
    const Profile along_y = term(1);
    const Profile oval_x = term(2);
    const Profile oval_y = term(3);
    for (int i = 0; i < roi_px; ++i) {
      const double r = 0.5 * (i + 0.5);
      const double value = radial.at(grid, r);
      const double weight = std::sqrt(r / std::max(value + model.noise_offset, 1e-30));
      terms.row(i) << along_x.at(grid, r), along_y.at(grid, r);
      terms.row(i) *= weight;
      own.row(i) << weight * (radial.at(grid, r - 0.05) - radial.at(grid, r + 0.05)) / 0.1,
          weight * r * (value + model.noise_offset);
      ovals.row(i) << oval_x.at(grid, r), oval_y.at(grid, r);
      ovals.row(i) *= weight;
      // The hats widen outwards.
      const double place = kHats * std::log1p(r * 16 / roi_px) / std::log(9.0);
      for (Eigen::Index hat = 0; hat < kHats; ++hat) {
        const double height = std::max(1 - std::abs(place - static_cast<double>(hat + 1)), 0.0);
        shared.row(i).segment(2 * hat, 2) << value - level, level + model.noise_offset;
        shared.row(i).segment(2 * hat, 2) *= weight * height;
        contrasts.row(i).segment(2 * hat, 2) << height, 0;
      }
    }
  }

  /// The terms less what oval rings add to them when they are stronger on one side.
  [[nodiscard]] Eigen::MatrixXd rounded(const Eigen::MatrixXd& amounts) const {
    const Eigen::ArrayXXd side = 0.5 * contrasts * amounts;
    Eigen::MatrixXd rest = terms;
    rest.col(0).array() -= side.col(0) * ovals.col(0).array() + side.col(1) * ovals.col(1).array();
    rest.col(1).array() -= side.col(0) * ovals.col(1).array() - side.col(1) * ovals.col(0).array();
    return rest;
  }
};

/// The least-squares solution. A column that is 0, or that repeats others, does no harm.
Eigen::MatrixXd least_squares(const Eigen::MatrixXd& columns, const Eigen::MatrixXd& values) {
  Eigen::MatrixXd normal = columns.transpose() * columns;
  normal.diagonal() *= 1 + 1e-9;
  return normal.ldlt().solve(columns.transpose() * values);
}

/// The powers of z, from the zeroth to the third, with z scaled to go from -1 to 1.
Eigen::RowVector4d powers(double z, const SplineGrid& grid) {
  const double t = 2 * z / grid.z_intervals - 1;
  return {1, t, t * t - 1.0 / 3, t * t * t - 0.6 * t};
}

/// Coefficients of those, for x and y.
using Lean = Eigen::Matrix<double, 4, 2>;

/// A regression of a path on the powers of z and on time.
struct Regression {
  static constexpr int kTime = 4;
  Eigen::MatrixXd columns;
  Eigen::MatrixXd path;

  [[nodiscard]] Eigen::MatrixXd solution() const { return least_squares(columns, path); }
  [[nodiscard]] Eigen::MatrixXd residuals() const { return path - columns * solution(); }

  /// A bead remembers where it was. Takes that out, erring on the side of a long memory.
  void decorrelate() {
    const Eigen::MatrixXd left = residuals();
    const Eigen::Index count = left.rows() - 1;
    const double seen =
        left.topRows(count).cwiseProduct(left.bottomRows(count)).sum() / (left.squaredNorm() + 1e-30);
    const double memory = std::clamp(seen + 12.0 / static_cast<double>(count) + 0.03, 0.0, 1.0);
    for (Eigen::MatrixXd* series : {&columns, &path})
      *series = (series->bottomRows(count) - memory * series->topRows(count)).eval();
  }

  /// What a column explains of x and y together beyond the others, in variances that are only estimated.
  [[nodiscard]] double gain_of(int column) const {
    Regression without = *this;
    without.columns.col(column).setZero();
    const auto dof = static_cast<double>(2 * (path.rows() - columns.cols()));
    return dof * std::log((without.residuals().squaredNorm() + 1e-30) / (residuals().squaredNorm() + 1e-30));
  }

  /// Returns whether the column was needless.
  bool drop_if_needless(int column) {
    const bool needless = gain_of(column) <= kLeastGain;
    if (needless) columns.col(column).setZero();
    return needless;
  }
};

/// What is significant of a path's dependence on z and on time.
struct Course {
  Lean lean = Lean::Zero();
  /// From the first frame to the last.
  Eigen::RowVector2d drift = Eigen::RowVector2d::Zero();
  /// Whether drift would explain the lean about as well.
  bool doubtful = false;
};

/// Beyond what is `known`.
Course course_of(std::span<const Point> path, std::span<const double> z, const SplineGrid& grid,
                 const Course& known) {
  Regression fit{Eigen::MatrixXd(path.size(), 5), Eigen::MatrixXd(path.size(), 2)};
  int count = 0;
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (std::isnan(path[i].x_px)) continue;
    const double time = static_cast<double>(i) / static_cast<double>(path.size());
    fit.columns.row(count) << powers(z[i], grid), time;
    fit.path.row(count++) =
        Eigen::RowVector2d(path[i].x_px, path[i].y_px) - powers(z[i], grid) * known.lean - time * known.drift;
  }
  if (count < kMinPathFrames) return {};
  fit = {fit.columns.topRows(count), fit.path.topRows(count)};
  fit.decorrelate();
  const bool straight = fit.drop_if_needless(3) && fit.drop_if_needless(2);
  const double lead_of_lean = fit.gain_of(1) - fit.gain_of(Regression::kTime);
  if (straight && lead_of_lean < -kLeastGainOfDrift) fit.drop_if_needless(1);
  const bool steady = fit.drop_if_needless(Regression::kTime);
  if (straight) fit.drop_if_needless(1);
  const Eigen::MatrixXd solution = fit.solution();
  Course course{solution.topRows(4), solution.row(Regression::kTime),
                steady && lead_of_lean < kDoubtlessGain};
  course.lean.row(0).setZero();
  return course;
}

/// The mean over the beads that were seen in every frame, in which the steadiest count most.
std::vector<Point> steadiest_path(std::span<const std::vector<Point>> paths, std::size_t frames) {
  std::vector<Point> mean(frames);
  double weights = 0;
  for (const std::vector<Point>& path : paths) {
    double squares = 1e-30;
    for (std::size_t i = 1; i < path.size(); ++i)
      squares += std::pow(path[i].x_px - path[i - 1].x_px, 2) + std::pow(path[i].y_px - path[i - 1].y_px, 2);
    if (path.empty() || std::isnan(squares)) continue;
    weights += 1 / squares;
    const double share = 1 / (squares * weights);
    for (std::size_t i = 0; i < frames; ++i)
      mean[i] = {std::lerp(mean[i].x_px, path[i].x_px, share), std::lerp(mean[i].y_px, path[i].y_px, share)};
  }
  return mean;
}

/// The median over the beads, frame by frame.
std::vector<Point> common_path(std::span<const std::vector<Point>> paths, std::size_t frames) {
  std::vector<Point> common(frames, {kUnknown, kUnknown});
  for (double Point::* const axis : {&Point::x_px, &Point::y_px}) {
    std::vector<std::vector<double>> offsets(frames);
    for (const std::vector<Point>& path : paths) {
      double sum = 0;
      double count = 0;
      for (const Point& point : path) {
        sum += std::isnan(point.*axis) ? 0 : point.*axis;
        count += std::isnan(point.*axis) ? 0 : 1;
      }
      for (std::size_t i = 0; i < path.size(); ++i) {
        if (!std::isnan(path[i].*axis)) offsets[i].push_back(path[i].*axis - sum / count);
      }
    }
    for (std::size_t i = 0; i < frames; ++i) {
      std::vector<double>& all = offsets[i];
      std::ranges::sort(all);
      if (all.size() >= 3) common[i].*axis = 0.5 * (all[all.size() / 2] + all[(all.size() - 1) / 2]);
    }
  }
  return common;
}

}  // namespace

// At one height a shift can pass for a change of contrast. Over the stack the rings move, and it cannot.
std::vector<float> ring_centres(const BeadModel& model, std::span<const float> angular,
                                const SplineGrid& grid, int roi_px) {
  if (angular.empty()) return {};
  const double level = model.level();
  std::vector<FirstOrder> heights;
  const Eigen::Index rows = roi_px;
  Eigen::MatrixXd unexplained((grid.z_intervals + 1) * rows, kShared);
  Eigen::MatrixXd terms(unexplained.rows(), 2);
  for (int z = 0; z <= grid.z_intervals; ++z) {
    const FirstOrder& at = heights.emplace_back(model, angular, grid, roi_px, z, level);
    unexplained.middleRows(z * rows, rows) = at.shared - at.own * least_squares(at.own, at.shared);
  }
  Eigen::MatrixXd shared = Eigen::MatrixXd::Zero(kShared, 2);
  for (int round = 0; round < 2; ++round) {
    for (int z = 0; z <= grid.z_intervals; ++z) terms.middleRows(z * rows, rows) = heights[z].rounded(shared);
    shared = least_squares(unexplained, terms);
  }
  std::vector<float> centres;
  for (const FirstOrder& at : heights) {
    const Eigen::MatrixXd own = least_squares(at.own, at.rounded(shared) - at.shared * shared);
    // The rings are centred there, so the model's origin lies the other way.
    for (const int axis : {0, 1}) centres.push_back(static_cast<float>(-own(0, axis)));
  }
  return centres;
}

Point centre_at(const BeadModel& model, const SplineGrid& grid, double z) {
  if (model.centre_px.empty()) return {};
  const SplinePlace place = axial_place(grid.z_intervals, z);
  const float* below = &model.centre_px[2 * static_cast<std::size_t>(place.first)];
  return {std::lerp(below[0], below[2], place.t), std::lerp(below[1], below[3], place.t)};
}

// Drift moves all beads alike, and goes on while the focus stands still or turns back. Slanted light makes
// most of them lean alike. Together they show either far better than one does.
void add_lean(std::span<BeadModel> models, std::span<const std::vector<Point>> paths,
              std::span<const double> z, const SplineGrid& grid) {
  const Course steadiest = course_of(steadiest_path(paths, z.size()), z, grid, {});
  Course common = course_of(common_path(paths, z.size()), z, grid, {.drift = steadiest.drift});
  common.drift += steadiest.drift;
  bool warned = false;
  for (std::size_t bead = 0; bead < models.size(); ++bead) {
    if (!models[bead].usable()) continue;
    const Course own = course_of(paths[bead], z, grid, common);
    const Lean lean = common.lean + own.lean;
    models[bead].drift_px = static_cast<float>((common.drift + own.drift).norm());
    if (const double lean_px = 2 * lean.row(1).norm();
        steadiest.doubtful && lean_px > kHarmlessLeanPx && !std::exchange(warned, true)) {
      models[bead].warnings += fmt::format(
          "the field moved sideways by {:.2f} px with z, which is taken for slanted light but could be "
          "drift; "
          "sweep up and back down to tell them apart\n",
          lean_px);
    }
    if (lean.isZero(0)) continue;
    std::vector<float>& centres = models[bead].centre_px;
    centres.resize(2 * static_cast<std::size_t>(grid.z_intervals + 1));
    Eigen::Map<Eigen::Matrix2Xf> by_height(centres.data(), 2, grid.z_intervals + 1);
    for (int height = 0; height <= grid.z_intervals; ++height)
      by_height.col(height) += (powers(height, grid) * lean).transpose().cast<float>();
  }
}

}  // namespace beadloop::calibrating
