#pragma once

#include <cstring>
#include <span>

#include "templates/planes.hpp"

namespace beadloop::kernels {

inline int guide_count(int intervals) {
  return intervals * BL_GUIDES_PER_KNOT + 1;
}

/// Writes the arrays of one bead's table, whose places have been laid out. The calibration and the table must
/// outlive it.
struct TableWriter {
  TableWriter(const Calibration& calibration, std::size_t index, const FitLayout& fit_layout,
              std::span<float> floats)
      : grid(calibration.grid),
        model(&calibration.models[index]),
        roi_px(calibration.roi_px),
        layout(fit_layout),
        table(floats),
        contrast(model->level() + model->noise_offset) {}

  template <class T>
  void write(int place, std::size_t index, const T& value) const {
    std::memcpy(reinterpret_cast<std::byte*>(&table[place]) + index * sizeof(T), &value, sizeof(T));
  }

  /// Returns them in units of P.
  Planes write_planes(const LearntImage& learnt, Template& image) const {
    std::memcpy(&table[image.planes], learnt.coefficients.data(),
                std::span(learnt.coefficients).size_bytes());
    image.unit = image.last_unit = learnt.unit / contrast;
    return coefficients_of(learnt) / contrast;
  }

  SplineGrid grid;
  const BeadModel* model;
  int roi_px;
  FitLayout layout;
  std::span<float> table;
  /// The counts that 1 stands for in P.
  float contrast;
};

}  // namespace beadloop::kernels
