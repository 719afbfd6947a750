#pragma once

#include <span>
#include <vector>

namespace beadloop {

struct AllanPoint {
  /// How many frames each mean spans.
  std::size_t frames;
  double variance;
  /// How many pairs of such means there were. They overlap.
  std::size_t pairs;
};

/// The overlapping Allan variance of evenly spaced values, for 1, 2, 4 ... frames up to `most_frames`. A NaN
/// is a missing value. Where whole means are scarce, partial ones serve, less the variance that their gaps
/// add.
std::vector<AllanPoint> allan_variance(std::span<const double> values, std::size_t most_frames);

/// The standard error of the mean of values that are correlated, from the Allan variance at an eighth of
/// their length.
double error_of_mean(std::span<const double> values);

/// The same variances, for a series that is too long for memory and comes in pieces.
class PiecewiseAllan {
 public:
  /// Each piece but the last must hold a multiple of so many values.
  static constexpr std::size_t kCellFrames = 256;

  /// Some frames' values.
  struct Cell {
    double count = 0;
    double sum = 0;
    double squares = 0;
  };

  PiecewiseAllan() = default;
  explicit PiecewiseAllan(std::span<const double> piece);
  void append(const PiecewiseAllan& next);
  /// Up to a quarter of the whole.
  [[nodiscard]] std::vector<AllanPoint> points() const;

 private:
  /// From within the pieces. Longer times come from the cells, once there are several pieces.
  std::vector<AllanPoint> points_;
  std::vector<Cell> cells_;
  bool is_joined_ = false;
};

}  // namespace beadloop
