#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "sim/settings.hpp"

namespace beadloop::sim {

/// How one bead departs from roundness: its rings are pushed in and out, and made stronger and weaker. Both
/// are smooth in x and y and the same at every height, so the image stays as smooth in z as the optics.
class Shape {
 public:
  /// A round bead.
  Shape() = default;
  /// Each `number` gives another shape, as strong as `settings.irregular` says, out to `reach_px`.
  Shape(const Settings& settings, double reach_px, std::size_t number);

  [[nodiscard]] bool round() const { return warp_px_.empty(); }

  /// For a row of pixels that starts this far from the bead, which has turned by this angle: what is added to
  /// each one's radius, and what its contrast is multiplied by. The shape is not round, and the row is within
  /// a pixel of the reach. Thread-safe.
  void row(double dx_px, double dy_px, double angle_rad, std::span<float> warp_px,
           std::span<float> strength) const;

 private:
  /// The maps have a value for each whole pixel from -half_px_ to half_px_, as [y][x].
  int half_px_ = 0;
  std::vector<float> warp_px_;
  std::vector<float> strength_;
};

}  // namespace beadloop::sim
