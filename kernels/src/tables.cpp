#include "tables.hpp"

#include <Eigen/Core>
#include <Eigen/LU>
#include <algorithm>
#include <numbers>
#include <numeric>

#include "core/parallel.hpp"
#include "core/regions.hpp"
#include "spline.hpp"

namespace beadloop::kernels {
namespace {

static_assert(BL_VALID == status::kValid && BL_LOST == status::kLost && BL_POOR_FIT == status::kPoorFit &&
              BL_OUT_OF_RANGE == status::kOutOfRange && BL_AT_EDGE == status::kAtEdge &&
              BL_SATURATED == status::kSaturated && BL_NO_Z == status::kNoZ);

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
            .radius_px = f(radius_px),
            .pixels = f(pixels),
            .systematic = f(systematic)};
  }
};

/// The normal matrices of ever larger discs, for a contrast of 1.
std::vector<Normal> growing_discs(const Profile& profile, const SplineGrid& grid,
                                  std::span<const double> areas) {
  std::vector<Normal> discs;
  discs.reserve(areas.size());
  Normal sum;
  for (const double area : areas) {
    const double r = sum.radius_px + 0.5 * kRingWidthPx;
    const SplinePlace place = radial_place(static_cast<float>(r / grid.radial_step_px));
    const double p = std::max(place.value(profile.value.data()), 1e-3F);
    // The halves are the mean of cos^2 around the ring.
    const Eigen::Vector2d across(-place.slope(profile.value.data()) / grid.radial_step_px, r * p);
    const Eigen::Vector3d along(place.value(profile.z_slope.data()), 1, p - 1);
    sum.across += 0.5 * area / p * across * across.transpose();
    sum.along += area / p * along * along.transpose();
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
  return *std::ranges::find_if(discs, [&](const Normal& disc) {
    if (disc.radius_px >= 0.4 * roi_px) return true;
    return disc.radius_px >= 5 && disc.across(0, 0) >= kCoreShare * whole.across(0, 0) &&
           disc.z_information() >= z_needed;
  });
}

/// Half the distance to the nearest other bead, but no more than a search can cover.
float reach_px(const Calibration& calibration, const Point& bead) {
  // Entries this close name the same bead twice.
  constexpr double kSameBeadPx = 4;
  double nearest2 = 4.0 * calibration.roi_px * calibration.roi_px;
  for (const Point& other : calibration.beads) {
    const double distance2 = std::pow(other.x_px - bead.x_px, 2) + std::pow(other.y_px - bead.y_px, 2);
    if (distance2 > kSameBeadPx * kSameBeadPx) nearest2 = std::min(nearest2, distance2);
  }
  return static_cast<float>(0.5 * std::sqrt(nearest2));
}

void tabulate(const BeadModel& model, std::span<const double> areas, std::size_t index, Tables& tables) {
  const SplineGrid& grid = tables.grid;
  const auto level = static_cast<float>(std::accumulate(model.intensity.begin(), model.intensity.end(), 0.0) /
                                        static_cast<double>(model.intensity.size()));
  const float contrast = level + model.noise_offset;
  Bead& bead = tables.beads[index];
  bead.level = level;
  bead.noise_gain = model.noise_gain;
  bead.noise_offset = model.noise_offset;

  std::vector<float> surface = model.intensity;
  for (float& value : surface) value = (value + model.noise_offset) / contrast;
  float* spline = &tables.splines[index * tables.splines_per_bead()];
  for (int z = 0; z < grid.z_knots(); ++z) {
    for (int i = 0; i < tables.job.row_length; ++i)
      *spline++ = surface[z * grid.radial_knots + unmirrored(i)];
  }

  for (int z = 0; z <= grid.z_intervals; ++z) {
    const std::vector<Normal> discs = growing_discs(Profile(grid, surface, z), grid, areas);
    const double systematic = std::max(model.residual[z] - model.noise_gain, 0.0F) / contrast;
    tables.guides[index * tables.guides_per_bead() + z] = {core_of(discs, tables.job.roi).inverted(false, 0),
                                                           discs.back().inverted(true, systematic)};
  }
}

}  // namespace

Tables::Tables(const Calibration& calibration, const ImageFormat& image)
    : format(image), grid(calibration.grid), beads(calibration.beads.size()), first_states(beads.size()) {
  check_roi(calibration.roi_px, image);
  check_beads(calibration.beads, image);
  job = {.width = image.width,
         .height = image.height,
         .full_scale = image.full_scale,
         .roi = calibration.roi_px,
         .slack_px = static_cast<float>(calibration.roi_px) / 16};
  std::vector<double> areas;
  if (calibration.has_z()) {
    job.z_intervals = grid.z_intervals;
    job.row_length = grid.radial_knots + kMirrored;
    job.knots_per_px = static_cast<float>(1 / grid.radial_step_px);
    for (int i = 0; (i + 0.5) * kRingWidthPx < grid.radius_px(); ++i) {
      areas.push_back(ring_area((i + 0.5) * kRingWidthPx, job.roi));
    }
  }
  // A vector load may run past the last row.
  constexpr std::size_t kOverrun = 32;
  splines.assign(beads.size() * splines_per_bead() + kOverrun, 1.0F);
  guides.resize(beads.size() * guides_per_bead());

  parallel_for(std::ssize(beads), [&](std::int64_t i) {
    const Point& place = calibration.beads[i];
    Bead& bead = beads[i];
    bead.home_x = static_cast<int>(std::lround(place.x_px));
    bead.home_y = static_cast<int>(std::lround(place.y_px));
    bead.reach_px = reach_px(calibration, place);
    bead.usable = !calibration.has_z() || calibration.models[i].usable() ? 1 : 0;
    // Nothing is known about z yet, so the first frame starts with a search.
    first_states[i].misses = BL_SCOUT_PLACES;
    if (calibration.has_z() && bead.usable != 0) tabulate(calibration.models[i], areas, i, *this);
  });
}

Position Tables::position(std::size_t bead, const Result& result) const {
  Position position{.status = static_cast<std::uint32_t>(result.status)};
  if (result.misfit >= 0) position.misfit = result.misfit;
  if (!position.valid()) return position;
  position.x_px = beads[bead].home_x + static_cast<double>(result.x);
  position.y_px = beads[bead].home_y + static_cast<double>(result.y);
  position.sigma_x_px = result.sigma_x;
  position.sigma_y_px = result.sigma_y;
  if (job.z_intervals > 0) {
    const double step_um = grid.z_step_um();
    position.z_um = grid.z_min_um + result.z * step_um;
    position.sigma_z_um = static_cast<float>(result.sigma_z * step_um);
  }
  return position;
}

}  // namespace beadloop::kernels
