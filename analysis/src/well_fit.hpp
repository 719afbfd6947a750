#pragma once

#include <Eigen/Core>
#include <functional>
#include <vector>

namespace beadloop {

/// The autocovariance of an Ornstein-Uhlenbeck process of variance 1, averaged over an exposure. Times are in
/// frames.
std::vector<double> blurred_covariance(double relaxation, double exposure, std::size_t lags);

/// Measures that are linear in the autocovariance, and whose errors are gamma-distributed.
struct Measures {
  Eigen::ArrayXd values;
  Eigen::ArrayXd weights;
  std::size_t lags;
  std::function<std::vector<double>(std::vector<double>)> expected;
  /// The standard error with which gaps add white power, as a share of the variance.
  double leakage = 0;
};

inline Eigen::ArrayXd array_of(const std::vector<double>& values) {
  return Eigen::ArrayXd::Map(values.data(), std::ssize(values));
}

/// Finds the well and the white noise that make some measures most likely.
class WellFit {
 public:
  /// A gain in log likelihood of three standard deviations.
  static constexpr double kEvidence = 4.5;

  struct Solution {
    double relaxation = 0;
    double variance = 0;
    double noise = 0;
    bool noise_is_free = false;
    /// The negative log likelihood.
    double cost = 0;
    Eigen::ArrayXd model;
  };

  /// The measures must outlive it. The exposure is in frames.
  WellFit(const Measures& measures, double exposure);

  /// It fits the noise only if the measures clearly differ from what is given.
  [[nodiscard]] Solution solve(double noise) const;
  /// Of the variance.
  [[nodiscard]] double relative_error(const Solution& well) const;

 private:
  [[nodiscard]] Eigen::ArrayXd shape(double relaxation) const;
  [[nodiscard]] Solution at(double relaxation, double noise, bool free_noise) const;
  [[nodiscard]] Solution best(double noise, bool free_noise) const;

  const Measures* m_;
  double exposure_;
  Eigen::ArrayXd white_;
};

}  // namespace beadloop
