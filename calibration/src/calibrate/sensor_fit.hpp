// Telling the sensor's pattern from the bead's own shape, by the little that the bead moves in its stack.
#pragma once

#include <functional>
#include <span>

#include "calibrate/spectra.hpp"
#include "core/position.hpp"

namespace beadloop::calibrating {

/// Learns the gains of the pixels around one bead.
///
/// Whatever looks the same at all heights may belong to the bead or to the sensor. The bead's part moves with
/// it and the sensor's does not, so even a tenth of a pixel of wandering tells them apart, given enough
/// frames. How well depends on the spatial frequency, and where it cannot be told the two get the shares that
/// they have in the rest of that band.
class SensorFit {
 public:
  /// Gives a frame's residual as a share of the model, in the bead's grid.
  using Residual = std::function<Plane(Eigen::Index frame)>;

  explicit SensorFit(int side) : pattern_(Plane::Zero(side, side)) {}

  /// The gains less 1, with the bead's home in the middle.
  [[nodiscard]] const Plane& pattern() const { return pattern_; }
  [[nodiscard]] bool is_flat() const { return is_flat_; }

  /// `shifts` has the bead's place from its home in each frame, and `modes` is as for ModeSums. In the first
  /// call, the residuals must be against a round bead on a flat sensor. A pattern is dropped unless its mean
  /// square is over `min_power`.
  void learn(const Residual& residual, std::span<const Point> shifts, const Eigen::MatrixXf& modes,
             const Spectra& spectra, double min_power);
  /// Makes the pattern this much stronger, once it has been learnt.
  void scale(float factor) { pattern_ *= factor; }

 private:
  Plane pattern_;
  bool is_flat_ = true;
  /// What its spectrum would be taken for if the bead did not move, and its power in each band.
  Plane prior_;
  Eigen::ArrayXf power_;
};

}  // namespace beadloop::calibrating
