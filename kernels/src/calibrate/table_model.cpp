#include "calibrate/table_model.hpp"

#include <algorithm>
#include <numbers>

#include "calibrate/axial_fit.hpp"
#include "calibrate/profile_equations.hpp"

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
  Eigen::MatrixXd profiles(std::ssize(z), grid.radial_knots);
  Eigen::MatrixXd band;
  double squares = 0;
  double area = 0;
  for (int plane = 0; plane < profiles.rows(); ++plane) {
    ProfileSums<1> sums(grid.radial_knots);
    for (int bin = 0; bin < bins; ++bin) {
      const double r_px = table.first_radius_px + bin * table.radius_step_px;
      if (r_px > grid.radius_px()) break;
      const double pixels = 2 * std::numbers::pi * std::max(r_px, 0.25) * table.radius_step_px;
      const double contrast = table.contrast[plane][bin];
      sums.add(static_cast<float>(r_px / grid.radial_step_px), ProfileSums<1>::Factors(1),
               static_cast<float>(pixels), static_cast<float>(contrast));
      squares += pixels * contrast * contrast;
      area += pixels;
    }
    const ProfileEquations equations = sums.equations();
    profiles.row(plane) = equations.solve(Eigen::VectorXd::Zero(grid.radial_knots)).array() + 1;
    band = equations.band;
  }
  const Whitening whitening(band);
  const std::vector<float> surface = whitening.undone(AxialFit(grid, z).surface(whitening.of(profiles)));

  const double energy = squares / area;
  const auto residual = static_cast<float>(kAssumedResidual * energy / (1 + kNoiseOffset));
  return {.intensity = surface,
          .noise_offset = kNoiseOffset + std::max(-std::ranges::min(surface), 0.0F),
          .residual = std::vector<float>(grid.z_intervals + 1, residual)};
}

}  // namespace beadloop::kernels
