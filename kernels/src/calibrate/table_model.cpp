#include "calibrate/table_model.hpp"

#include <Eigen/Cholesky>
#include <numbers>

#include "calibrate/axial_fit.hpp"
#include "calibrate/radial_fit.hpp"
#include "spline.hpp"

namespace beadloop::kernels {
namespace {

// So large an offset weighs all pixels alike, which is the best guess when the noise is unknown.
constexpr float kNoiseOffset = 10;
// A table does not say how far the bead's images differed from it. This share of the rings' energy is allowed
// for.
constexpr double kAssumedResidual = 0.03;

}  // namespace

BeadModel model_from_table(const RingTable& table, std::span<const double> z, const SplineGrid& grid) {
  const auto bins = std::ssize(table.contrast[0]);
  Eigen::MatrixXd basis = Eigen::MatrixXd::Zero(bins, grid.radial_knots);
  Eigen::VectorXd areas = Eigen::VectorXd::Zero(bins);
  for (int bin = 0; bin < bins; ++bin) {
    const double r_px = table.first_radius_px + bin * table.radius_step_px;
    if (r_px > grid.radius_px()) break;
    const SplinePlace place = radial_place(static_cast<float>(r_px / grid.radial_step_px));
    const Weights w = spline_weights(place.t);
    int index = place.first;
    for (const float weight : {w.w0, w.w1, w.w2, w.w3}) basis(bin, unmirrored(index++)) += weight;
    areas(bin) = 2 * std::numbers::pi * std::max(r_px, 0.25) * table.radius_step_px;
  }
  Eigen::MatrixXd planes(bins, std::ssize(z));
  for (int plane = 0; plane < planes.cols(); ++plane)
    planes.col(plane) = Eigen::Map<const Eigen::VectorXd>(table.contrast[plane].data(), bins);

  const Eigen::MatrixXd weighted = basis.transpose() * areas.asDiagonal();
  const Eigen::LLT<Eigen::MatrixXd> normal(weighted * basis + roughness_penalty(grid.radial_knots));
  const Eigen::MatrixXd whitened = normal.matrixL().solve(weighted * planes).transpose();
  const Eigen::MatrixXf surface =
      (normal.matrixU().solve(AxialFit(grid, z).surface(whitened).transpose()).array() + 1).cast<float>();

  const double energy = (areas.transpose() * planes.cwiseAbs2()).mean() / areas.sum();
  const auto residual = static_cast<float>(kAssumedResidual * energy / (1 + kNoiseOffset));
  return {.intensity = {surface.data(), surface.data() + surface.size()},
          .noise_offset = kNoiseOffset + std::max(-surface.minCoeff(), 0.0F),
          .residual = std::vector<float>(grid.z_intervals + 1, residual)};
}

}  // namespace beadloop::kernels
