#include "calibrate/layer.hpp"

#include <algorithm>

namespace beadloop::calibrating {
namespace {

// Below this share of its greatest strength, a bead's rings are as good as gone.
constexpr float kWeakRings = 0.01F;
// Rings are weighed over this many radial knots either way, which is more than one of them is wide.
constexpr int kRingReach = 6;

}  // namespace

Layer::Layer(const SplineGrid& grid, int side, Point centre)
    : grid_(grid),
      side_(side),
      centre_(centre),
      basis_(grid, side, centre),
      normal_(basis_.normal_matrix()),
      penalty_(basis_.penalty()),
      solver_(normal_ + penalty_),
      surface_(Surface::Zero(grid.z_knots(), grid.radial_knots)),
      baked_(Surface::Zero(4, grid.radial_knots)) {}

void Layer::learn_surface(const AxialFit& axial, const Eigen::MatrixXd& projections, const Eigen::VectorXd& z,
                          bool flickers) {
  const auto intervals = static_cast<int>(baked_.rows()) - 3;
  const Eigen::MatrixXd before = spline_basis(intervals, z * intervals / grid_.z_intervals) * baked_;
  const Eigen::MatrixXd profiles = solver_.solve(projections + normal_ * before.transpose()).transpose();
  const Whitening whitening(normal_);
  Eigen::MatrixXd rings = whitening.of(profiles);
  if (flickers) {
    // Each frame's contrast is measured against a first surface, and taken out before the final one.
    const Eigen::MatrixXd first = axial.basis() * axial.joined(rings).surface;
    const Eigen::ArrayXd contrasts = (rings.cwiseProduct(first).rowwise().sum().array() + 1e-30) /
                                     (first.rowwise().squaredNorm().array() + 1e-30);
    rings.array().colwise() /= contrasts.max(0.5);
  }
  const AxialFit::Joined joined = axial.joined(rings);
  const Eigen::MatrixXd change = axial.basis() * (joined.surface - whitening.of(surface_));
  surface_ = whitening.undone(joined.surface);
  stiffness_ = joined.stiffness;
  last_change_ = change.rowwise().squaredNorm().maxCoeff();
}

Planes Layer::with_remainder(Planes planes) const {
  if (!is_round()) planes += remainder_;
  for (auto plane : planes.colwise())
    plane -= basis_.values_of(solver_.solve(basis_.projection_of(plane.data())));
  return planes;
}

// A faint copy of the other bead in this layer fits the stack just as well, since the other's fitted place
// then makes up for it. But it would add this one's motion to the other's. It is measured by the other's fine
// rings, and most where this one's own rings are weak.
Planes Layer::ghost_of(const Layer& other, const Planes& amplitudes, const Eigen::MatrixXf& modes_by_frame,
                       const Eigen::MatrixXf& basis) const {
  const Plane strength = ring_strength();
  const Plane weight = (strength + kWeakRings * strength.maxCoeff() + 1e-30F).inverse();
  const Stencil same = Stencil::of_samples(0);
  const Stencil bend{-1, {1, -2, 1, 0}};
  Planes probes(other.samples_.rows(), other.samples_.cols());
  for (Eigen::Index z = 0; z < probes.cols(); ++z) {
    const auto plane = plane_of(other.samples_, z);
    probes.col(z) = (weight * (filtered(plane, bend, same, side_, Beyond::edge) +
                               filtered(plane, same, bend, side_, Beyond::edge)))
                        .reshaped();
  }
  const Planes rings = other.samples_.rowwise() - other.samples_.colwise().mean();
  const auto by_frame = [&](const Eigen::MatrixXf& curves, const Planes& planes) -> Eigen::ArrayXf {
    const Eigen::MatrixXf products = planes.transpose() * probes;
    return (curves * products).cwiseProduct(basis).rowwise().sum();
  };
  const Eigen::VectorXf shares =
      by_frame(modes_by_frame, with_remainder(amplitudes)) / by_frame(basis, rings);
  const Eigen::MatrixXf weighted = shares.asDiagonal() * modes_by_frame;
  const Eigen::MatrixXf by_knot = basis.transpose() * weighted;
  return rings * by_knot;
}

void Layer::learn_remainder(Planes planes, const Eigen::ArrayXf& noise, const Eigen::MatrixXd& modes,
                            const Spectra& spectra, double min_energy) {
  remainder_ = spectra.denoised(with_remainder(std::move(planes)), noise);
  modes_ = modes;
  if (remainder_.squaredNorm() <= min_energy) remainder_.resize(0, 0);
}

void Layer::shift_heights(const Eigen::VectorXd& shifts) {
  const int intervals = grid_.z_intervals;
  const Eigen::VectorXd z = Eigen::VectorXd::LinSpaced(3 * intervals + 1, 0, intervals);
  const Eigen::MatrixXd basis = spline_basis(intervals, z);
  const Eigen::MatrixXd normal = basis.transpose() * basis;
  const Eigen::MatrixXd change =
      normal.ldlt().solve(basis.transpose() * spline_basis(intervals, z + basis * shifts));
  surface_ = change * surface_;
  if (!is_round()) modes_ = change * modes_;
}

void Layer::bake(int intervals) {
  const Eigen::MatrixXd change = knot_change(grid_.z_intervals, intervals);
  baked_ = change * surface_;
  coefficients_.resize(Eigen::Index{side_} * side_, intervals + 3);
  for (Eigen::Index z = 0; z < baked_.rows(); ++z) coefficients_.col(z) = basis_.values_of(baked_.row(z));
  if (!is_round()) {
    const Eigen::MatrixXf modes = (change * modes_).cast<float>();
    coefficients_.noalias() += remainder_ * modes.transpose();
  }
  samples_ = coefficients_;
  samples_to_coefficients(coefficients_);
}

Plane Layer::drawn(Point origin, double z, int side) const {
  return filtered(
      blended(coefficients_, z * static_cast<double>(coefficients_.cols() - 3) / grid_.z_intervals),
      Stencil::of_spline(0.5 * side_ - origin.x_px), Stencil::of_spline(0.5 * side_ - origin.y_px), side,
      Beyond::edge);
}

Plane Layer::ring_strength() const {
  const int last = grid_.radial_knots - 1;
  const Eigen::VectorXd slopes = (surface_.rightCols(last) - surface_.leftCols(last)).colwise().squaredNorm();
  Eigen::VectorXd strength(grid_.radial_knots);
  for (int knot = 0; knot <= last; ++knot) {
    const int first = std::max(knot - kRingReach, 0);
    strength(knot) = slopes.segment(first, std::min(knot + kRingReach, last) - first).mean();
  }
  return basis_.values_of(strength).reshaped(side_, side_);
}

std::vector<float> Layer::angular_terms() const {
  if (is_round()) return {};
  const Eigen::ArrayXcf offsets = offsets_from(centre_, side_);
  const Eigen::ArrayXcf turn = offsets / (offsets.abs2().sqrt() + 1e-9F);
  std::vector<float> terms;
  for (const Eigen::ArrayXf& wave :
       {turn.real().eval(), turn.imag().eval(), Eigen::ArrayXf((turn * turn).real()),
        Eigen::ArrayXf((turn * turn).imag())}) {
    Eigen::MatrixXd projections(grid_.radial_knots, remainder_.cols());
    for (Eigen::Index mode = 0; mode < remainder_.cols(); ++mode) {
      const Eigen::ArrayXf product = wave * remainder_.col(mode).array();
      projections.col(mode) = basis_.projection_of(product.data());
    }
    const Eigen::MatrixXd normal = basis_.normal_matrix(wave.square().eval().data()) + penalty_;
    const Eigen::MatrixXd profiles = normal.ldlt().solve(projections);
    std::ranges::copy(to_coefficients(modes_ * profiles.transpose()), std::back_inserter(terms));
  }
  return terms;
}

}  // namespace beadloop::calibrating
