#include "calibration/bound.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "spline.hpp"
#include "templates/baking.hpp"
#include "templates/guides.hpp"

namespace beadloop {

std::vector<Bound> bounds_of(const Calibration& calibration, std::size_t bead, int roi_px, double light,
                             const ErrorScale& scale) {
  const BeadModel& model = calibration.models[bead];
  const SplineGrid& grid = calibration.grid;
  if (model.noise_gain == 0)
    throw InputError("an imported table does not know the camera's noise, so it has no bound");
  // A negative offset is the camera's black level, and a positive one its read noise. Neither follows the
  // light.
  const double black = std::max(-model.noise_offset, 0.0F);
  const double contrast = light * (model.level() - black) + model.noise_offset + black;
  const kernels::Planes planes =
      kernels::coefficients_of(kernels::image_of(grid, model, calibration.roi_px)) *
      static_cast<float>(light / contrast);

  // The variances at the places of the fit's guides, which change slowly between.
  const int intervals = static_cast<int>(planes.cols()) - 3;
  const int steps = intervals * BL_GUIDES_PER_KNOT;
  const kernels::Box region = kernels::centred_box(roi_px, image_side(calibration.roi_px));
  Eigen::Array3Xd variances(3, steps + 1);
  for (int i = 0; i <= steps; ++i) {
    const kernels::Guide guide =
        kernels::Drawing(planes, 1.0 * i / BL_GUIDES_PER_KNOT, 1.0 * intervals / grid.z_intervals)
            .guide({region}, BL_WHOLE_UNKNOWNS);
    for (const int axis : {BL_X, BL_Y, BL_Z})
      variances(axis, i) = model.noise_gain / contrast * guide.inverse[BL_PACKED(axis, axis)];
  }
  std::vector<Bound> bounds;
  for (int z = 0; z <= grid.z_intervals; ++z) {
    const double height = 1.0 * z / grid.z_intervals;
    const auto [below, t] = kernels::axial_place(steps, height * steps);
    const Eigen::Array3d sigma =
        ((1.0 - t) * variances.col(below) + 1.0 * t * variances.col(below + 1)).sqrt();
    const ErrorScale::Factors factors = scale.at(static_cast<float>(height));
    bounds.push_back({grid.z_min_um + z * grid.z_step_um(), factors.xy * sigma(BL_X),
                      factors.xy * sigma(BL_Y), factors.z * sigma(BL_Z) * grid.z_step_um()});
  }
  return bounds;
}

}  // namespace beadloop
