#pragma once

#include <optional>

#include "core/physical.hpp"

namespace beadloop {

/// How a bead has lately moved, for screening many at a glance.
class MotionMeter {
 public:
  /// Of the last whole stretch of two seconds. What is unknown is NaN.
  struct Summary {
    double valid_share = kUnknown;
    double mean_z_um = kUnknown;
    /// The standard deviation along each axis.
    Triple noise_um{kUnknown, kUnknown, kUnknown};
    /// Whether it moves sideways less than any tether lets it. Nothing if its error bars hide that.
    std::optional<bool> stuck;
  };

  /// `zero_um` is what has been taken off z, and stays in the mean.
  void add(std::int64_t time_ns, const Physical& at, double zero_um);
  [[nodiscard]] const Summary& summary() const { return summary_; }

 private:
  struct Sums {
    std::int64_t start_ns = 0;
    int frames = 0;
    int valid = 0;
    /// The sums are of the distance from the first valid place, which keeps their digits.
    Triple origin_um{};
    Triple um{};
    Triple um2{};
    double sideways_error_um2 = 0;
  };

  [[nodiscard]] Summary summarised() const;

  Sums sums_;
  Summary summary_;
};

}  // namespace beadloop
