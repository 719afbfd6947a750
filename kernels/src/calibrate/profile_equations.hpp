#pragma once

#include <Eigen/Core>
#include <vector>

#include "spline.hpp"

namespace beadloop::kernels {

/// The normal equations of one frame's radial splines. Unknown knot * terms + k is a coefficient of term k.
class ProfileEquations {
 public:
  /// With no pixels yet.
  ProfileEquations(int knots, int terms);

  /// The change of `coefficients` that fits best, if the right-hand side came from their residuals.
  /// Few pixels lie near the centre and in the corners, so a weak penalty on roughness decides there.
  [[nodiscard]] Eigen::VectorXd solve(const Eigen::VectorXd& coefficients) const;

  /// Element (i, j) of the matrix, for j <= i, is band(i, i - j).
  Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> band;
  Eigen::VectorXd right;

 private:
  int terms_;
};

/// Adds up such equations pixel by pixel.
template <int kTerms>
class ProfileSums {
 public:
  using Factors = Eigen::Matrix<float, kTerms, 1>;

  explicit ProfileSums(int knots) : intervals_(knots - 1) {}

  void add(float r_knots, const Factors& factors, float weight, float value) {
    const SplinePlace place = radial_place(r_knots);
    const Weights w = spline_weights(place.t);
    Column column;
    column << w.w0 * factors, w.w1 * factors, w.w2 * factors, w.w3 * factors;
    Interval& interval = intervals_[place.first];
    const Column weighted = weight * column;
    for (int j = 0; j < kSize; ++j) interval.normal.col(j) += weighted * column(j);
    interval.right += weighted * value;
  }

  [[nodiscard]] ProfileEquations equations() const {
    ProfileEquations equations(static_cast<int>(intervals_.size()) + 1, kTerms);
    for (int first = 0; first < std::ssize(intervals_); ++first) {
      const auto unknown = [&](int i) { return unmirrored(first + i / kTerms) * kTerms + i % kTerms; };
      for (int i = 0; i < kSize; ++i) {
        equations.right(unknown(i)) += intervals_[first].right(i);
        for (int j = 0; j < kSize; ++j) {
          if (unknown(j) <= unknown(i))
            equations.band(unknown(i), unknown(i) - unknown(j)) += intervals_[first].normal(j, i);
        }
      }
    }
    return equations;
  }

 private:
  static constexpr int kSize = 4 * kTerms;
  using Column = Eigen::Matrix<float, kSize, 1>;
  struct Interval {
    Eigen::Matrix<float, kSize, kSize> normal = Eigen::Matrix<float, kSize, kSize>::Zero();
    Column right = Column::Zero();
  };
  std::vector<Interval> intervals_;
};

}  // namespace beadloop::kernels
