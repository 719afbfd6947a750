#pragma once

#include <span>
#include <unsupported/Eigen/FFT>
#include <vector>

namespace beadloop {

/// Welch's spectrum of values with gaps, in bands that widen with the frequency. It also tells what any
/// process would give through the same taper and the same gaps, so that a fit is biased by neither, nor by
/// aliasing. Frequencies are in cycles for each frame, and powers are the variance in a band.
class Spectrum {
 public:
  struct Peak {
    double frequency;
    double variance;
    /// The bands that it spoils.
    std::size_t first;
    std::size_t end;
  };

  /// `segment` is a power of two, and at most as long as the values.
  Spectrum(std::span<const double> values, std::size_t segment);

  [[nodiscard]] std::size_t segment() const { return bins_.size(); }
  [[nodiscard]] const std::vector<double>& power() const { return power_; }
  /// How many independent, exponentially distributed values each band is worth.
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }
  [[nodiscard]] double frequency(std::size_t band) const {
    return static_cast<double>(edges_[band] + edges_[band + 1] - 1) / static_cast<double>(2 * segment());
  }
  [[nodiscard]] double width(std::size_t band) const {
    return static_cast<double>(edges_[band + 1] - edges_[band]) / static_cast<double>(segment());
  }

  /// What stands out from the bands around it, the strongest first.
  [[nodiscard]] std::vector<Peak> peaks() const;

  /// For a process with this autocovariance, at lags from 0 to the segment's length.
  std::vector<double> expected(std::vector<double> covariance);

  /// By what factor the gaps widen the error of the variance of such a process.
  [[nodiscard]] double cost_of_gaps(std::span<const double> covariance) const;

 private:
  [[nodiscard]] std::vector<double> in_bands(std::span<const double> bins) const;

  Eigen::FFT<double> fft_;
  /// Each band's first bin, and then the end.
  std::vector<std::size_t> edges_;
  /// The summed autocorrelation of the tapers, with their gaps.
  std::vector<double> overlap_;
  /// The share of the frames that have a value.
  double filled_ = 1;
  std::vector<double> bins_;
  std::vector<double> power_;
  std::vector<double> weights_;
};

}  // namespace beadloop
