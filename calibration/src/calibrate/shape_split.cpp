#include "calibrate/shape_split.hpp"

#include <Eigen/Cholesky>
#include <cmath>

#include "calibrate/two_bodies.hpp"
#include "templates/guides.hpp"
#include "templates/radial_basis.hpp"
#include "templates/turning.hpp"

namespace beadloop::calibrating {
namespace {

// Coma and slanted light have the first angular order, astigmatism the second, and trefoil the third.
constexpr int kOpticsOrders = 3;
// Each changes along the radius as a line through so many points does.
constexpr int kOpticsKnots = 5;
// The contrast, the radius and the light, each with a cosine and a sine.
constexpr int kPatternsPerKnot = 6;
constexpr int kOpticsPatterns = kOpticsOrders * kOpticsKnots * kPatternsPerKnot;
// Patterns that cancel at the film's height would not at others, so each costs this share of its energy.
constexpr double kRidge = 2e-3;

}  // namespace

ShapeSplit::ShapeSplit(const BeadModel& model, const SplineGrid& grid, int roi_px, std::optional<Point> arm)
    : grid_(grid), side_(image_side(roi_px)), radius_px_(turning_radius_px(roi_px)) {
  Planes samples = coefficients_of(model.image);
  const Stencil same = Stencil::of_spline(0);
  for (Eigen::Index z = 0; z < samples.cols(); ++z)
    samples.col(z) = filtered(plane_of(samples, z), same, same, side_, Beyond::edge).reshaped();
  const auto round_part = [&](Planes planes) {
    for (Eigen::Index z = 0; z < planes.cols(); ++z)
      planes.col(z) = mean_around(grid, plane_of(planes, z), {}).reshaped();
    return planes;
  };
  round_ = round_part(samples);
  turning_ = shape_ = samples - round_;
  second_ = arm ? second_body_in(samples, *arm, grid) : Planes::Zero(samples.rows(), samples.cols());
  if (arm) second_ -= round_part(second_);
}

Plane ShapeSplit::at(const Planes& planes, double z) const {
  return blended(planes, z * static_cast<double>(planes.cols() - 3) / grid_.z_intervals);
}

LearntImage ShapeSplit::turning_image() const {
  Planes coefficients = turning_;
  samples_to_coefficients(coefficients);
  return quantised(coefficients);
}

Eigen::MatrixXf ShapeSplit::optics_of(const Plane& rings) const {
  const Eigen::ArrayXcf offsets = offsets_from({0.5 * side_, 0.5 * side_}, side_);
  const Eigen::ArrayXf radii = offsets.abs2().sqrt();
  const Eigen::ArrayXcf turn = offsets / (radii + 1e-6F);
  const Stencil same = Stencil::of_samples(0);
  const Stencil slope{-1, {-0.5F, 0, 0.5F, 0}};
  Eigen::MatrixXf patterns(rings.size(), kOpticsPatterns);
  const Eigen::ArrayXf outwards = filtered(rings, slope, same, side_, Beyond::edge).reshaped() * turn.real() +
                                  filtered(rings, same, slope, side_, Beyond::edge).reshaped() * turn.imag();
  Eigen::Index next = 0;
  Eigen::ArrayXcf wave = turn;
  for (int order = 1; order <= kOpticsOrders; ++order, wave *= turn) {
    // All are 0 at the centre, where there is no angle.
    const Eigen::ArrayXf place = (kOpticsKnots * radii / radius_px_).min(kOpticsKnots);
    for (int knot = 1; knot <= kOpticsKnots; ++knot) {
      const Eigen::ArrayXf hat = (1 - (place - static_cast<float>(knot)).abs()).max(0);
      for (const Eigen::ArrayXf& part :
           {Eigen::ArrayXf(hat * wave.real()), Eigen::ArrayXf(hat * wave.imag())}) {
        patterns.col(next++) = part * rings.reshaped();
        patterns.col(next++) = part * outwards;
        patterns.col(next++) = part;
      }
    }
  }
  return patterns;
}

Eigen::MatrixXf ShapeSplit::patterns_of(const Plane& rings, const Plane& shape, const Plane& second) const {
  Eigen::MatrixXf patterns(rings.size(), kOpticsPatterns + 2);
  patterns << optics_of(rings), shape.reshaped(), second.reshaped();
  return patterns;
}

void ShapeSplit::fit_to(const Plane& fixed, double z) {
  Eigen::MatrixXf patterns = patterns_of(at(round_, z), at(shape_, z), at(second_, z));
  patterns.array().colwise() *= (radii_px(side_) < radius_px_).cast<float>().reshaped();
  const Eigen::MatrixXf products = patterns.transpose() * patterns;
  const Eigen::VectorXf gradient = patterns.transpose() * fixed.matrix().reshaped();
  Eigen::MatrixXd normal = products.cast<double>();
  normal.diagonal() = normal.diagonal().array() * (1 + kRidge) + 1e-30;
  const Eigen::VectorXf amounts = normal.ldlt().solve(gradient.cast<double>()).cast<float>();
  for (Eigen::Index i = 0; i < shape_.cols(); ++i)
    turning_.col(i) =
        shape_.col(i) - patterns_of(plane_of(round_, i), plane_of(shape_, i), plane_of(second_, i)) * amounts;
}

}  // namespace beadloop::calibrating
