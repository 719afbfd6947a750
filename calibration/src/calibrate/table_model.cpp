#include "calibrate/table_model.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <numbers>

#include "calibrate/axial_fit.hpp"
#include "kernel_names.hpp"
#include "templates/radial_basis.hpp"

namespace beadloop::calibrating {
namespace {

// So large an offset weighs all pixels alike, which is the best guess when the noise is unknown.
constexpr float kNoiseOffset = 10;
// A table does not say how far the bead's images differed from it. This share of the rings' energy is allowed
// for.
constexpr double kAssumedResidual = 0.03;

}  // namespace

BeadModel model_from_table(const RingTable& table, std::span<const double> z, const SplineGrid& grid) {
  const auto bins = static_cast<Eigen::Index>(std::min<double>(
      std::ssize(table.contrast[0]), (grid.radius_px() - table.first_radius_px) / table.radius_step_px + 1));
  const Eigen::ArrayXf radii_px =
      (table.first_radius_px +
       table.radius_step_px * Eigen::ArrayXd::LinSpaced(bins, 0, static_cast<double>(bins - 1)))
          .cast<float>();
  const Eigen::ArrayXf pixels =
      static_cast<float>(2 * std::numbers::pi * table.radius_step_px) * radii_px.max(0.25F);
  const RadialBasis basis(grid, radii_px);
  Eigen::MatrixXd projections(grid.radial_knots, std::ssize(z));
  double energy = 0;
  for (Eigen::Index plane = 0; plane < projections.cols(); ++plane) {
    const Eigen::ArrayXf contrast =
        Eigen::Map<const Eigen::ArrayXd>(table.contrast[plane].data(), bins).cast<float>();
    projections.col(plane) = basis.projection_of((pixels * contrast).eval().data());
    energy += (pixels * contrast.square()).sum() / pixels.sum() / static_cast<double>(z.size());
  }
  const Eigen::MatrixXd normal = basis.normal_matrix(pixels.data());
  const Eigen::MatrixXd profiles =
      (normal + basis.penalty()).ldlt().solve(projections).transpose().array() + 1;
  const Whitening whitening(normal);
  const std::vector<float> surface =
      to_coefficients(whitening.undone(AxialFit(grid, z).joined(whitening.of(profiles)).surface));

  const auto residual = static_cast<float>(kAssumedResidual * energy / (1 + kNoiseOffset));
  return {.intensity = surface,
          .noise_offset = kNoiseOffset + std::max(-std::ranges::min(surface), 0.0F),
          .residual = std::vector<float>(grid.z_intervals + 1, residual)};
}

}  // namespace beadloop::calibrating
