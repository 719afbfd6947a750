#pragma once

#include <vector>

#include "core/calibration.hpp"
#include "core/image.hpp"
#include "shared/types.h"

namespace beadloop::kernels {

/// A calibration in the form that the kernels read. It is computed once, and is the same for every back end.
struct Tables {
  Tables(const Calibration& calibration, const ImageFormat& image);

  /// Real-time-safe.
  [[nodiscard]] Position position(std::size_t bead, const Result& result) const;

  [[nodiscard]] int splines_per_bead() const { return (job.z_intervals + 3) * job.row_length; }
  [[nodiscard]] int guides_per_bead() const { return job.z_intervals + 1; }

  ImageFormat format;
  SplineGrid grid;
  Job job{};
  std::vector<Bead> beads;
  std::vector<BeadState> first_states;
  /// P's coefficients, [bead][z knot][row_length]. A row starts with two mirrored ones.
  std::vector<float> splines;
  /// [bead][z_intervals + 1]
  std::vector<Guide> guides;
};

}  // namespace beadloop::kernels
