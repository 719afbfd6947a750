#include "engine/scorecard.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace beadloop {

namespace {

// Each term of the curve needs this many distinct frames, so that it leaves nearly all of their noise.
constexpr double kFramesPerTerm = 8;

}  // namespace

void Scorecard::Moments::add(double error, double scale, double height_um) {
  double weight = 1 / (scale * scale);
  squares += weight * error * error;
  for (std::size_t power = 0; power < weights.size(); ++power, weight *= height_um) {
    weights[power] += weight;
    if (power < errors.size()) errors[power] += weight * error;
  }
}

double Scorecard::Moments::squares_about_curve(int terms) const {
  const Eigen::MatrixXd normal = Eigen::MatrixXd::NullaryExpr(
      terms, terms, [&](Eigen::Index row, Eigen::Index column) { return weights[row + column]; });
  const Eigen::Map<const Eigen::VectorXd> right(errors.data(), terms);
  return std::max(squares - right.dot(normal.ldlt().solve(right)), 0.0);
}

void Scorecard::add(std::span<const Position> positions, std::span<const sim::Place> truth) {
  for (std::size_t i = 0; i < positions.size(); ++i) add(i, positions[i], truth[i]);
}

void Scorecard::add(std::size_t bead, const Position& position, const sim::Place& truth) {
  if (!truth.present()) {
    if (position.valid()) ++false_valid_;
    return;
  }
  ++present_;
  if (!position.valid()) return;
  ++valid_;
  const sim::Place miss{position.x_px - truth.x_px, position.y_px - truth.y_px, position.z_um - truth.z_um};
  const sim::Place bound = scene_->bound(truth.z_um, bead);
  const auto add_squares = [&](sim::Place& sum, const sim::Place& scale) {
    sum.x_px += std::pow(miss.x_px / scale.x_px, 2);
    sum.y_px += std::pow(miss.y_px / scale.y_px, 2);
    sum.z_um += std::pow(miss.z_um / scale.z_um, 2);
  };
  add_squares(error2_, {1, 1, 1});
  add_squares(over_bound2_, bound);
  add_squares(over_sigma2_, {position.sigma_x_px, position.sigma_y_px, position.sigma_z_um});

  if (bead >= beads_.size()) beads_.resize(bead + 1);
  Bead& own = beads_[bead];
  if (own.valid++ == 0) own.first_z_um = truth.z_um;
  const double height_um = truth.z_um - own.first_z_um;
  own.plain.x.add(miss.x_px, 1, height_um);
  own.plain.y.add(miss.y_px, 1, height_um);
  own.over_bound.x.add(miss.x_px, bound.x_px, height_um);
  own.over_bound.y.add(miss.y_px, bound.y_px, height_um);
}

double Scorecard::valid_share() const {
  return valid_ / std::max(present_, 1.0);
}

sim::Place Scorecard::root_mean(const sim::Place& squares) const {
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (false_valid_ > 0) return {kWrong, kWrong, kWrong};
  return {std::sqrt(squares.x_px / valid_), std::sqrt(squares.y_px / valid_),
          std::sqrt(squares.z_um / valid_)};
}

sim::Place Scorecard::centred(const sim::Place& uncentred, Axes Bead::* axes) const {
  if (false_valid_ > 0) return uncentred;
  double x_squares = 0;
  double y_squares = 0;
  double dof = 0;
  for (const Bead& bead : beads_) {
    if (bead.valid < 2) continue;
    const double frames = std::min(bead.valid, distinct_frames_);
    const auto terms = static_cast<int>(std::clamp<double>(frames / kFramesPerTerm, 1, kMaxTerms));
    x_squares += (bead.*axes).x.squares_about_curve(terms);
    y_squares += (bead.*axes).y.squares_about_curve(terms);
    // Each term takes one frame's worth of noise with it, which matters for a large field's few frames.
    dof += bead.valid * (1 - terms / frames);
  }
  return {std::sqrt(x_squares / dof), std::sqrt(y_squares / dof), uncentred.z_um};
}

}  // namespace beadloop
