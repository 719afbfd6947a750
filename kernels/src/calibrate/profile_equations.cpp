#include "calibrate/profile_equations.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop::kernels {
namespace {

constexpr int kLongestTaps = 5;
// Holds a term at 0 where its angular factor vanishes or its pixels are all left out.
constexpr double kAngularRidge = 1e-2;

}  // namespace

ProfileEquations::ProfileEquations(int knots, int terms) : terms_(terms) {
  const int unknowns = knots * terms;
  const int width = kLongestTaps * terms;
  band.setZero(unknowns, width);
  right.setZero(unknowns);
}

Eigen::VectorXd ProfileEquations::solve(const Eigen::VectorXd& coefficients) const {
  const auto size = static_cast<int>(band.rows());
  const auto width = static_cast<int>(band.cols());
  auto l = band;
  Eigen::VectorXd x = right;
  const auto penalise = [&](int i, int j, double amount) {
    if (j <= i) l(i, i - j) += amount;
    x(i) -= amount * coefficients(j);
  };
  const auto penalise_taps = [&](std::initializer_list<double> taps, double weight) {
    const auto length = static_cast<int>(taps.size());
    for (int first = 0; first + length <= size / terms_ + kMirrored; ++first) {
      for (int pair = 0; pair < length * length; ++pair) {
        const auto [i, j] = std::div(pair, length);
        for (int k = 0; k < terms_; ++k) {
          penalise(unmirrored(first + i) * terms_ + k, unmirrored(first + j) * terms_ + k,
                   weight * taps.begin()[i] * taps.begin()[j]);
        }
      }
    }
  };
  penalise_taps({1, -4, 6, -4, 1}, 2e-3);
  penalise_taps({1, -1}, 1e-3);
  for (int i = 0; i < size; ++i) {
    if (i % terms_ != 0) penalise(i, i, kAngularRidge);
  }

  // Cholesky's method, which stays within the band.
  for (int i = 0; i < size; ++i) {
    const int reach = std::min(i, width - 1);
    for (int d = reach; d > 0; --d) {
      l(i, d) -= l.row(i).segment(d + 1, reach - d).dot(l.row(i - d).segment(1, reach - d));
      l(i, d) /= l(i - d, 0);
      x(i) -= l(i, d) * x(i - d);
    }
    l(i, 0) = std::sqrt(std::max(l(i, 0) - l.row(i).segment(1, reach).squaredNorm(), 1e-9));
    x(i) /= l(i, 0);
  }
  for (int i = size - 1; i >= 0; --i) {
    x(i) /= l(i, 0);
    for (int d = 1; d <= std::min(i, width - 1); ++d) x(i - d) -= l(i, d) * x(i);
  }
  return x;
}

}  // namespace beadloop::kernels
