#include "templates/baking.hpp"

#include <algorithm>
#include <cmath>

#include "templates/radial_basis.hpp"

namespace beadloop::kernels {
namespace {

// From one knot to the next, the rings change by no more than this share of themselves, which keeps the
// spline's error below that of a bright frame.
constexpr double kChangePerInterval = 0.15;
// A short range costs little memory even so, and gains in precision.
constexpr int kMinImageIntervals = 18;
// In the stored angular terms, the angle fades out within this many radial knots of the centre.
constexpr double kAngularCoreKnots = 2;

/// Puts surfaces on the pixel grid, with the knots along z of a model's image.
struct Baker {
  Baker(const SplineGrid& table_grid, const BeadModel& model, int roi_px)
      : grid(table_grid),
        side(image_side(roi_px)),
        basis(grid, side, {0.5 * side, 0.5 * side}),
        change(knot_change(grid.z_intervals, image_intervals(grid, model, roi_px))),
        planes(Planes::Constant(Eigen::Index{side} * side, change.rows(), -model.level())) {
    add(model.intensity.data(), Eigen::ArrayXf::Ones(planes.rows()));
  }

  void add(const float* coefficients, const Eigen::ArrayXf& factors) {
    const Surface surface = change * surface_of(grid, coefficients);
    for (Eigen::Index z = 0; z < planes.cols(); ++z)
      planes.col(z).array() += factors * basis.values_of(surface.row(z)).array();
  }

  Planes coefficients() && {
    samples_to_coefficients(planes);
    return std::move(planes);
  }

  SplineGrid grid;
  int side;
  RadialBasis basis;
  Eigen::MatrixXd change;
  Planes planes;
};

}  // namespace

int needed_intervals(const SplineGrid& grid, const BeadModel& model, int roi_px, int least) {
  const int knots = std::min(grid.radial_knots, static_cast<int>(0.5 * roi_px / grid.radial_step_px));
  const Eigen::VectorXd areas = Eigen::VectorXd::LinSpaced(knots, 0.5, knots - 0.5);
  Eigen::MatrixXd rings = surface_of(grid, model.intensity.data()).block(1, 0, grid.z_intervals + 1, knots);
  rings.colwise() -= rings * areas / areas.sum();
  rings = (rings * areas.cwiseSqrt().asDiagonal()).rowwise().normalized();
  const double change =
      (rings.bottomRows(grid.z_intervals) - rings.topRows(grid.z_intervals)).rowwise().norm().sum();
  const double wanted = std::isfinite(change) ? std::ceil(change / kChangePerInterval) : 0;
  // The table has two knots for each plane of its stack.
  return std::min(static_cast<int>(std::clamp<double>(wanted, least, kMaxImageIntervals)),
                  std::max(grid.z_intervals / 2, 1));
}

int image_intervals(const SplineGrid& grid, const BeadModel& model, int roi_px) {
  return model.image.empty() ? needed_intervals(grid, model, roi_px, kMinImageIntervals)
                             : model.image.z_intervals;
}

Planes round_planes(const SplineGrid& grid, const BeadModel& model, int roi_px) {
  return Baker(grid, model, roi_px).coefficients();
}

LearntImage image_of(const SplineGrid& grid, const BeadModel& model, int roi_px) {
  if (!model.image.empty()) return model.image;
  Baker baker(grid, model, roi_px);
  if (!model.angular.empty()) {
    const Eigen::ArrayXcf offsets = offsets_from({0.5 * baker.side, 0.5 * baker.side}, baker.side);
    const auto core_px = static_cast<float>(kAngularCoreKnots * grid.radial_step_px);
    const Eigen::ArrayXcf turn = offsets / (offsets.abs2() + core_px * core_px).sqrt();
    Eigen::ArrayXcf factors = turn;
    for (std::size_t first = 0; first < model.angular.size();
         first += 2 * grid.coefficients(), factors *= turn) {
      baker.add(&model.angular[first], factors.real());
      baker.add(&model.angular[first + grid.coefficients()], factors.imag());
    }
  }
  return quantised(std::move(baker).coefficients());
}

Plane gains_around(const BeadModel& model, int roi_px, int side) {
  Plane gains = Plane::Ones(side, side);
  const auto middle = [&](int size) {
    return gains.block(side / 2 - size / 2, side / 2 - size / 2, size, size);
  };
  if (!model.gains.empty()) {
    const int size = image_side(roi_px);
    middle(size) = Eigen::Map<const Plane>(model.gains.data(), size, size);
  } else if (!model.backdrop.empty()) {
    // Those factors multiplied the pixel, where a gain multiplies the model and its offset.
    const Eigen::Map<const Plane> factors(model.backdrop.data(), roi_px, roi_px);
    const float level = model.level();
    middle(roi_px) = (level / factors.max(1e-3F) + model.noise_offset) / (level + model.noise_offset);
  }
  return gains;
}

}  // namespace beadloop::kernels
