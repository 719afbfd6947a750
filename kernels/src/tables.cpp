#include "tables.hpp"

#include <algorithm>
#include <cmath>

#include "arm_tables.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/regions.hpp"
#include "fit_tables.hpp"
#include "spline.hpp"

namespace beadloop::kernels {
namespace {

static_assert(BL_VALID == status::kValid && BL_LOST == status::kLost && BL_POOR_FIT == status::kPoorFit &&
              BL_OUT_OF_RANGE == status::kOutOfRange && BL_AT_EDGE == status::kAtEdge &&
              BL_SATURATED == status::kSaturated && BL_NO_Z == status::kNoZ);

static_assert(std::array<int, 7>{BL_FIT, BL_QI, BL_XCOR, BL_COM, BL_SYMMETRY, BL_GAUSS, BL_FORMULA} ==
              std::array{static_cast<int>(MethodKind::fit), static_cast<int>(MethodKind::qi),
                         static_cast<int>(MethodKind::xcor), static_cast<int>(MethodKind::com),
                         static_cast<int>(MethodKind::symmetry), static_cast<int>(MethodKind::gauss),
                         static_cast<int>(MethodKind::formula)});

// A vector load may run this far past the end of an array.
constexpr int kOverrun = 32;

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

Job job_for(const Calibration& calibration, const ImageFormat& image, const Method& method) {
  check_roi(calibration.roi_px, image);
  check_beads(calibration.beads, image);
  return {.width = image.width,
          .height = image.height,
          .full_scale = image.full_scale,
          .roi = calibration.roi_px,
          .slack_px = static_cast<float>(calibration.roi_px) / 16,
          .z_intervals = calibration.has_z() ? calibration.grid.z_intervals : 0,
          .method = static_cast<int>(method.kind),
          .iterations = method.iterations,
          .arms = arms_for(method, calibration.roi_px),
          .parameters = static_cast<int>(method.parameter_names().size())};
}

}  // namespace

Tables::Tables(const Calibration& calibration, const ImageFormat& image, const Method& method)
    : format(image),
      job(job_for(calibration, image, method)),
      scratch_floats(std::max(4 * job.arms.pitch, job.arms.pitch + BL_HEIGHTS_PITCH) + kOverrun),
      beads(calibration.beads.size()),
      first_states(beads.size()) {
  if (method.kind == MethodKind::formula) {
    formula.emplace(method.formula, method.parameters);
    std::ranges::transform(method.parameters, &job.start[0],
                           [](const Parameter& p) { return static_cast<float>(p.start); });
  }
  const SplineGrid& grid = calibration.grid;
  const std::vector<float> weights = radial_weights(method, job.arms);
  floats_per_bead = job.arms.pitch;
  if (by_fit()) {
    job.row_length = grid.radial_knots + kMirrored;
    job.knots_per_px = static_cast<float>(1 / grid.radial_step_px);
    floats_per_bead = grid.z_knots() * job.row_length;
    guides_per_bead = job.z_intervals + 1;
  } else if (calibration.has_z()) {
    job.z_intervals = std::clamp(job.z_intervals, 32, BL_MOST_HEIGHTS - 1);
    // An imported table may end before the region does.
    job.arms.radii = std::min(
        job.arms.radii, static_cast<int>((grid.radius_px() - job.arms.first_px) / job.arms.step_px) + 1);
    if (job.arms.radii < 4)
      throw InputError("the calibration ends at {:g} px, which leaves fewer than 4 radii", grid.radius_px());
    floats_per_bead += job.arms.radii * BL_HEIGHTS_PITCH;
  }
  z_min_um = grid.z_min_um;
  z_step_um = (grid.z_max_um - grid.z_min_um) / std::max(job.z_intervals, 1);
  floats.assign(beads.size() * floats_per_bead + kOverrun, 1.0F);
  guides.resize(beads.size() * guides_per_bead);

  parallel_for(std::ssize(beads), [&](std::int64_t i) {
    const Point& place = calibration.beads[i];
    Bead& bead = beads[i];
    bead.home_x = static_cast<int>(std::lround(place.x_px));
    bead.home_y = static_cast<int>(std::lround(place.y_px));
    bead.reach_px = reach_px(calibration, place);
    bead.usable = !calibration.has_z() || calibration.models[i].usable() ? 1 : 0;
    // Nothing is known about z yet, so the first frame starts with a search.
    first_states[i].misses = BL_SCOUT_PLACES;
    if (bead.usable == 0) return;
    const std::span own = std::span(floats).subspan(i * floats_per_bead, floats_per_bead);
    if (by_fit()) {
      tabulate_fit(grid, calibration.models[i], job.roi, bead, own,
                   std::span(guides).subspan(i * guides_per_bead));
      return;
    }
    std::ranges::copy(weights, own.begin());
    if (calibration.has_z())
      tabulate_rings(grid, calibration.models[i], job.arms, weights, job.z_intervals,
                     own.subspan(weights.size()));
  });
}

std::vector<float> Tables::parameters_of(std::span<const BeadState> states) const {
  std::vector<float> values;
  for (const BeadState& state : states)
    values.insert(values.end(), &state.parameters[0], &state.parameters[0] + job.parameters);
  return values;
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
    position.z_um = z_min_um + result.z * z_step_um;
    position.sigma_z_um = static_cast<float>(result.sigma_z * z_step_um);
  }
  return position;
}

}  // namespace beadloop::kernels
