#pragma once

#include <array>
#include <cmath>
#include <span>

#include "core/calibration.hpp"

namespace beadloop::calibrating {

/// Learns a camera's gain and offset from how the finest grain of a residual grows with intensity.
class NoiseFit {
 public:
  /// `grain` is as in Job.
  explicit NoiseFit(float grain)
      : lag_(grain > 1 ? static_cast<int>(std::lround(2 * std::sqrt(grain))) : 1) {}

  /// Square regions. A weight is from 0 to 1, and where it is 0 the other two may hold anything.
  void add(int roi_px, std::span<const float> models, std::span<const float> residuals,
           std::span<const float> weights);

  /// Sets the noise of a model that has its intensity. `darkest` is the least value of its image.
  void apply(BeadModel& model, float darkest) const;

 private:
  struct Sums {
    double count = 0;
    double intensity = 0;
    double variance = 0;
  };
  /// Pixels this far apart have their own noise.
  int lag_;
  static constexpr int kBins = 12;
  /// By intensity, from 0 to twice the region's mean.
  std::array<Sums, kBins> bins_{};
};

}  // namespace beadloop::calibrating
