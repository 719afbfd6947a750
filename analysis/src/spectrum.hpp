#pragma once

#include <span>
#include <unsupported/Eigen/FFT>
#include <vector>

namespace beadloop {

/// Welch's spectrum of values with gaps, in bands that widen with the frequency. It also tells what any
/// process would give through the same taper and the same gaps, so that a fit is biased by neither, nor by
/// aliasing.
class Spectrum {
 public:
  /// `segment` is a power of two, and at most as long as the values.
  Spectrum(std::span<const double> values, std::size_t segment);

  [[nodiscard]] const std::vector<double>& power() const { return power_; }
  /// How many independent, exponentially distributed values each band is worth.
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }

  /// For a process with this autocovariance, at lags from 0 to the segment's length.
  std::vector<double> expected(std::vector<double> covariance);

 private:
  [[nodiscard]] std::vector<double> in_bands(std::span<const double> bins) const;

  Eigen::FFT<double> fft_;
  /// Each band's first bin, and then the end.
  std::vector<std::size_t> edges_;
  /// The summed autocorrelation of the tapers, with their gaps.
  std::vector<double> overlap_;
  std::vector<double> power_;
  std::vector<double> weights_;
};

}  // namespace beadloop
