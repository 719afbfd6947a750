#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

namespace beadloop::kernels {

/// Learns what stays fixed on the sensor around one bead: the part of the residual that all frames share.
class BackdropFit {
 public:
  explicit BackdropFit(int roi_px);

  /// One pixel of one frame, at its place in the backdrop or outside it. `pixel` is as the camera gave it,
  /// `model` is what it should be, and `variance` is what noise and the model's own faults would leave.
  void add(int x, int y, float pixel, float model, float variance);

  /// As BeadModel::backdrop: empty unless the pattern matters.
  [[nodiscard]] std::vector<float> factors() const;

 private:
  int roi_px_;
  // Sums over the frames, each term over the variance.
  Eigen::ArrayXXd frames_, model_model_, model_residual_, residual_residual_;
};

}  // namespace beadloop::kernels
