#include "fit_tables.hpp"

#include <Eigen/Core>
#include <Eigen/LU>
#include <algorithm>
#include <numbers>
#include <numeric>

#include "core/error.hpp"
#include "kernels/bound.hpp"
#include "spline.hpp"

namespace beadloop::kernels {
namespace {

constexpr double kRingWidthPx = 0.25;
// The shares of the information on x and y, and on z, that the core disc must hold, so that the estimate from
// it is within a few error bars of the final one.
constexpr double kCoreShare = 0.2;
constexpr double kCoreShareZ = 0.1;

/// The area of the ring at `r_px` that lies in a square region around the same centre.
double ring_area(double r_px, int roi_px) {
  const double cut = r_px > 0.5 * roi_px ? 8 * std::acos(0.5 * roi_px / r_px) : 0.0;
  return std::max(2 * std::numbers::pi - cut, 0.0) * r_px * kRingWidthPx;
}

/// The normal matrix of the pixels within some radius.
struct Normal {
  Eigen::Matrix2d across = Eigen::Matrix2d::Zero();  // x, tilt
  Eigen::Matrix3d along = Eigen::Matrix3d::Zero();   // z, level, contrast
  // The same sums against what a shift of 1 px adds to the image in second and third order.
  Eigen::Vector3d along_blur = Eigen::Vector3d::Zero();
  double across_blur = 0;
  double radius_px = 0;
  double pixels = 0;

  [[nodiscard]] double energy() const { return along(2, 2) - along(1, 2) * along(1, 2) / along(1, 1); }
  /// What is known about z when level and contrast are not.
  [[nodiscard]] double z_information() const { return 1 / steadied().inverse()(0, 0); }

  /// Where the image does not change with z, this gives huge error bars in place of a division by zero.
  [[nodiscard]] Eigen::Matrix3d steadied() const {
    return along + 1e-12 * along(1, 1) * Eigen::Matrix3d::Identity();
  }

  [[nodiscard]] Disc inverted(bool with_tilt, double systematic) const {
    const double xx = across(0, 0) + 1e-12 * along(1, 1);
    Eigen::Matrix2d a{{1 / xx, 0}, {0, 0}};
    if (with_tilt) a = Eigen::Matrix2d{{xx, across(0, 1)}, {across(0, 1), across(1, 1)}}.inverse();
    const Eigen::Matrix3f b = steadied().inverse().cast<float>();
    const Eigen::Vector3f blur = (steadied().inverse() * along_blur).cast<float>();
    const double rings = energy() + 1e-12 * along(1, 1);
    const auto f = [](double value) { return static_cast<float>(value); };
    return {.xx = f(a(0, 0)),
            .xt = f(a(0, 1)),
            .tt = f(a(1, 1)),
            .zz = b(0, 0),
            .zl = b(0, 1),
            .zc = b(0, 2),
            .ll = b(1, 1),
            .lc = b(1, 2),
            .cc = b(2, 2),
            .energy = f(rings),
            .sharp_xy = f(xx / rings),
            .sharp_z = f(steadied()(0, 0) / rings),
            .blur_xy = f(across_blur / xx),
            .blur_z = blur(0),
            .blur_level = blur(1),
            .blur_contrast = blur(2),
            .radius_px = f(radius_px),
            .pixels = f(pixels),
            .systematic = f(systematic)};
  }
};

/// The normal matrices of ever larger discs, for a contrast of 1.
std::vector<Normal> growing_discs(const Profile& profile, const SplineGrid& grid, int roi_px) {
  std::vector<Normal> discs;
  const auto laplacian = [&](double r) {
    constexpr double kStepPx = 0.4;
    const auto at = [&](double r_px) { return static_cast<double>(profile.at(grid, r_px)); };
    return (at(r - kStepPx) + at(r + kStepPx) + 2 * at(std::sqrt(r * r + kStepPx * kStepPx)) - 4 * at(r)) /
           (kStepPx * kStepPx);
  };
  Normal sum;
  while (sum.radius_px + 0.5 * kRingWidthPx < grid.radius_px()) {
    const double r = sum.radius_px + 0.5 * kRingWidthPx;
    const double area = ring_area(r, roi_px);
    const SplinePlace place = radial_place(static_cast<float>(r / grid.radial_step_px));
    const double p = std::max(place.value(profile.value.data()), 1e-3F);
    // The halves are the mean of cos^2 around the ring.
    const Eigen::Vector2d across(-place.slope(profile.value.data()) / grid.radial_step_px, r * p);
    const Eigen::Vector3d along(place.value(profile.z_slope.data()), 1, p - 1);
    sum.across += 0.5 * area / p * across * across.transpose();
    sum.along += area / p * along * along.transpose();
    sum.along_blur += area / p * along * laplacian(r) / 4;
    sum.across_blur -= 0.5 * area / p * across(0) * (laplacian(r + 0.25) - laplacian(r - 0.25)) / 0.5 / 8;
    sum.radius_px += kRingWidthPx;
    sum.pixels += area;
    discs.push_back(sum);
  }
  discs.back().radius_px = grid.radius_px();
  return discs;
}

const Normal& core_of(const std::vector<Normal>& discs, int roi_px) {
  const Normal& whole = discs.back();
  const double z_needed = kCoreShareZ * whole.z_information();
  return *std::find_if(discs.begin(), discs.end() - 1, [&](const Normal& disc) {
    if (disc.radius_px >= 0.4 * roi_px) return true;
    return disc.radius_px >= 5 && disc.across(0, 0) >= kCoreShare * whole.across(0, 0) &&
           disc.z_information() >= z_needed;
  });
}

std::vector<Guide> guides_of(const SplineGrid& grid, const BeadModel& model, int roi_px) {
  const float contrast = level_of(model) + model.noise_offset;
  std::vector<float> surface = model.intensity;
  for (float& value : surface) value = (value + model.noise_offset) / contrast;
  std::vector<Guide> guides;
  for (int z = 0; z <= grid.z_intervals; ++z) {
    const std::vector<Normal> discs = growing_discs(Profile(grid, surface, z), grid, roi_px);
    const double systematic = std::max(model.residual[z] - model.noise_gain, 0.0F) / contrast;
    guides.push_back({core_of(discs, roi_px).inverted(false, 0), discs.back().inverted(true, systematic)});
  }
  return guides;
}

/// Scales rows of coefficients, and puts the mirrored ones in front of each.
void lay_out_rows(const SplineGrid& grid, std::span<const float> rows, float offset, float scale,
                  std::span<float> to) {
  auto next = to.begin();
  for (std::size_t first = 0; first < rows.size(); first += grid.radial_knots) {
    for (int i = 0; i < grid.radial_knots + kMirrored; ++i)
      *next++ = (rows[first + unmirrored(i)] + offset) / scale;
  }
}

}  // namespace

void tabulate_fit(const SplineGrid& grid, const BeadModel& model, int roi_px, Bead& bead,
                  std::span<float> table, std::span<Guide> guides) {
  bead.level = level_of(model);
  bead.noise_gain = model.noise_gain;
  bead.noise_offset = model.noise_offset;
  bead.spike = kSpikePerNoise * std::sqrt(model.noise_gain * (bead.level + model.noise_offset));
  if (model.clearance_px > 0)
    bead.window_px = std::min(bead.window_px, kWindowPerClearance * model.clearance_px);

  const float contrast = bead.level + model.noise_offset;
  lay_out_rows(grid, model.intensity, model.noise_offset, contrast, table);
  lay_out_rows(grid, model.angular, 0, contrast, table.subspan(bead.angular));
  const int pitch = roi_px + 2 * BL_BACKDROP_BORDER;
  for (int i = 0; i < std::ssize(model.backdrop); ++i) {
    table[bead.backdrop + (i / roi_px + BL_BACKDROP_BORDER) * pitch + i % roi_px + BL_BACKDROP_BORDER] =
        model.backdrop[i];
  }
  std::ranges::copy(guides_of(grid, model, roi_px), guides.begin());
}

float level_of(const BeadModel& model) {
  return static_cast<float>(std::accumulate(model.intensity.begin(), model.intensity.end(), 0.0) /
                            static_cast<double>(model.intensity.size()));
}

}  // namespace beadloop::kernels

namespace beadloop {

std::vector<Bound> bounds_of(const SplineGrid& grid, BeadModel model, int roi_px, double light,
                             const ErrorScale& scale) {
  if (model.noise_gain == 0)
    throw InputError("an imported table does not know the camera's noise, so it has no bound");
  // A negative offset is the camera's black level, and a positive one its read noise. Neither follows the
  // light.
  const float black = std::max(-model.noise_offset, 0.0F);
  for (float& value : model.intensity) value = static_cast<float>(light) * (value - black);
  model.noise_offset += black;
  const std::vector<kernels::Guide> guides = kernels::guides_of(grid, model, roi_px);

  const double noise = model.noise_gain / (kernels::level_of(model) + model.noise_offset);
  std::vector<Bound> bounds(guides.size());
  for (int z = 0; z <= grid.z_intervals; ++z) {
    const ErrorScale::Factors factors =
        scale.at(static_cast<float>(z) / static_cast<float>(grid.z_intervals));
    bounds[z] = {grid.z_min_um + z * grid.z_step_um(), factors.xy * std::sqrt(noise * guides[z].whole.xx),
                 factors.z * std::sqrt(noise * guides[z].whole.zz) * grid.z_step_um()};
  }
  return bounds;
}

}  // namespace beadloop
