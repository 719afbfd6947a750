// Least squares over the frames of a stack, for every pixel at once.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "calibrate/spectra.hpp"
#include "core/position.hpp"

namespace beadloop::calibrating {

/// Sums up one residual for each frame of a stack, in a bead's own grid, against curves that are smooth in z.
class ModeSums {
 public:
  /// `modes` has a row for each frame, and orthonormal columns. It must outlive this.
  ModeSums(const Eigen::MatrixXf& modes, int side);

  /// Each frame in turn.
  void add(const Plane& residual);

  /// The least-squares amplitude of each mode. Their noise is that of one frame.
  [[nodiscard]] const Planes& amplitudes();
  /// Gives each frame in turn as those amplitudes have it.
  void for_each_fitted(const std::function<void(Eigen::Index frame, const Eigen::Map<const Plane>&)>& visit);
  /// The power in each band of what the modes leave of a frame.
  [[nodiscard]] Eigen::ArrayXf noise(const Spectra& spectra);

 private:
  const Eigen::MatrixXf* modes_;
  Planes sums_;
  /// Frames wait here, since a product of matrices is several times faster than one frame at a time.
  Planes waiting_;
  Eigen::Index added_ = 0;
  Eigen::Index summed_ = 0;
  std::vector<std::pair<Eigen::Index, Plane>> samples_;
};

/// What becomes of a wave of each frequency on the sensor, when each frame is shifted into a bead's grid.
struct ShiftResponse {
  /// `modes` is as for ModeSums.
  ShiftResponse(std::span<const Point> shifts, const Eigen::MatrixXf& modes, int side);

  /// The mean share of its power that is left.
  Plane kept;
  /// The share that the modes then cannot take for the bead's own, because it moves.
  Plane moving;
};

}  // namespace beadloop::calibrating
