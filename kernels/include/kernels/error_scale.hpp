#pragma once

#include <vector>

#include "core/calibration.hpp"
#include "core/method.hpp"

namespace beadloop {

/// The methods count filtered pixels, and take their noise to be independent. Their error bars times these
/// factors are the true ones, on the sensor.
class ErrorScale {
 public:
  struct Factors {
    float xy = 1;
    float z = 1;
    float misfit = 1;
  };

  ErrorScale() = default;
  /// If the filters make neighbours share their noise, this runs the method on simulated noise that has been
  /// through them, and compares its scatter with its error bars.
  explicit ErrorScale(const Calibration& calibration, const Method& method = {});

  /// `height` goes from 0 to 1 over the calibrated range. Real-time-safe.
  [[nodiscard]] Factors at(float height) const;

 private:
  std::vector<Factors> factors_ = std::vector<Factors>(2);
};

}  // namespace beadloop
