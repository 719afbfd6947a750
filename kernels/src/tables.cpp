#include "tables.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <utility>

#include "arm_tables.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/regions.hpp"
#include "filters/filtered_noise.hpp"

namespace beadloop::kernels {
namespace {

static_assert(BL_VALID == status::kValid && BL_LOST == status::kLost && BL_POOR_FIT == status::kPoorFit &&
              BL_OUT_OF_RANGE == status::kOutOfRange && BL_AT_EDGE == status::kAtEdge &&
              BL_SATURATED == status::kSaturated && BL_CROWDED == status::kCrowded &&
              BL_NO_Z == status::kNoZ);

static_assert(std::array<int, 7>{BL_FIT, BL_QI, BL_XCOR, BL_COM, BL_SYMMETRY, BL_GAUSS, BL_FORMULA} ==
              std::array{static_cast<int>(MethodKind::fit), static_cast<int>(MethodKind::qi),
                         static_cast<int>(MethodKind::xcor), static_cast<int>(MethodKind::com),
                         static_cast<int>(MethodKind::symmetry), static_cast<int>(MethodKind::gauss),
                         static_cast<int>(MethodKind::formula)});

static_assert(BL_MAX_NEIGHBOURS == kMaxNeighbours);

// Where the rings are in doubt, z can be eight error bars off, and a quarter of a micrometre is wrong.
constexpr double kMaxDoubtfulSigmaUm = 0.03;
// A vector load may run this far past the end of an array.
constexpr int kOverrun = 64;

/// Half the distance to the nearest other bead, but no more than a search can cover. Unless a stack has shown
/// what lies around, there may be a bead just outside the region.
float reach_px(const Calibration& calibration, std::size_t index) {
  const Point& bead = calibration.beads[index];
  const double clearance_px = calibration.has_z() ? calibration.models[index].clearance_px : 0;
  const double roi_px = calibration.roi_px;
  double nearest2 = std::pow(clearance_px > 0 ? std::min(1.2 * clearance_px, 2 * roi_px) : roi_px, 2);
  for (const Point& other : calibration.beads) {
    const double distance2 = std::pow(other.x_px - bead.x_px, 2) + std::pow(other.y_px - bead.y_px, 2);
    if (distance2 > kSameBeadPx * kSameBeadPx) nearest2 = std::min(nearest2, distance2);
  }
  return static_cast<float>(0.5 * std::sqrt(nearest2));
}

Job job_for(const Calibration& calibration, const ImageFormat& image, const Method& method, float grain) {
  check_roi(calibration.roi_px, image);
  check_beads(calibration.beads, image);
  return {
      .width = image.width,
      .height = image.height,
      .full_scale = image.full_scale,
      .roi = calibration.roi_px,
      .slack_px = static_cast<float>(kRegionSlack * calibration.roi_px),
      .grain = grain,
      // Rings have false centres about a pixel from the true one, which so vague an answer may have reached.
      .max_sigma_px = method.fits_formula() ? 0.5F : 0.15F,
      .misfit_scale = 1,
      .z_intervals = calibration.has_z() ? calibration.grid.z_intervals : 0,
      .method = static_cast<int>(method.kind),
      .iterations = method.iterations,
      .arms = arms_for(method, calibration.roi_px),
      .parameters = static_cast<int>(method.parameter_names().size())};
}

}  // namespace

Tables::Tables(const Calibration& calibration, const ImageFormat& image, const Method& method, float grain,
               Turns turns)
    : format(image),
      job(job_for(calibration, image, method, grain)),
      scratch_floats(std::max(4 * job.arms.pitch, job.arms.pitch + BL_HEIGHTS_PITCH) + kOverrun),
      beads(calibration.beads.size()),
      first_states(beads.size()),
      first_leads(beads.size()) {
  if (method.kind == MethodKind::formula) {
    formula.emplace(method.formula, method.parameters);
    std::ranges::transform(method.parameters, &job.start[0],
                           [](const Parameter& p) { return static_cast<float>(p.start); });
  }
  const SplineGrid& grid = calibration.grid;
  std::vector<int> sizes(beads.size());
  if (by_fit()) {
    job.fit = fit_layout(calibration);
    scratch_floats =
        backdrop_at(job.fit) + job.fit.pitch * (job.fit.has_neighbours != 0 ? job.roi : 1) + kOverrun;
    for (const BeadModel& model : calibration.models) {
      centres_px.push_back(model.centre_px);
      if (job.fit.has_angles == 0) continue;
      Turning& turning = turnings.emplace_back(model.turning);
      turning.image = LearntImage();
    }
    parallel_for(std::ssize(beads), [&](std::int64_t i) {
      if (calibration.models[i].usable())
        sizes[i] = lay_out_fit(calibration, i, job.fit, turns, beads[i].fit);
    });
  } else {
    sizes.assign(beads.size(), lay_out_profiles(calibration));
  }
  z_min_um = grid.z_min_um;
  z_step_um = (grid.z_max_um - grid.z_min_um) / std::max(job.z_intervals, 1);
  if (job.z_intervals > 0) job.max_sigma_z = static_cast<float>(kMaxDoubtfulSigmaUm / z_step_um);
  std::int64_t end = 0;
  for (std::size_t i = 0; i < beads.size(); ++i) beads[i].table = std::exchange(end, end + sizes[i]);
  floats.resize(end + kOverrun);
  parallel_for(std::ssize(beads), [&](std::int64_t i) { tabulate(calibration, method, i); });
}

Tables Tables::for_frames(const Calibration& calibration, const ImageFormat& frames, const Method& method,
                          bool regions_only, const Tables* like) {
  if (calibration.filters.empty()) return {calibration, frames, method, 1, Turns::followed};
  const auto own = like == nullptr ? std::make_shared<FilterPlan>(calibration.filters, frames) : nullptr;
  const std::shared_ptr<const FilterPlan> plan = own ? own : like->filters;
  Calibration filtered = calibration;
  filtered.beads = plan->beads_from_sensor(calibration.beads);
  Tables tables(filtered, plan->filtered, method, FilteredNoise(calibration.filters).grain(),
                Turns::followed);
  if (own) own->plan_regions(calibration.roi_px, calibration.beads.size(), regions_only);
  tables.format = frames;
  const bool same_scale = like != nullptr && like->job.z_intervals == 0 && !calibration.has_z();
  tables.error_scale = same_scale ? like->error_scale : ErrorScale(calibration, method);
  tables.job.max_sigma_px *= static_cast<float>(plan->step) / tables.error_scale.at(0.5F).xy;
  tables.job.max_sigma_z /= tables.error_scale.at(0.5F).z;
  tables.job.misfit_scale = tables.error_scale.at(0.5F).misfit;
  tables.filters = plan;
  return tables;
}

void Tables::start_at(std::span<const Point> on_sensor) {
  for (std::size_t i = 0; i < beads.size(); ++i) {
    const Point place = filters ? filters->from_sensor(on_sensor[i]) : on_sensor[i];
    History& history = first_states[i].history;
    history.last.x = history.fit.seen_x = static_cast<float>(std::round(place.x_px) - beads[i].home_x);
    history.last.y = history.fit.seen_y = static_cast<float>(std::round(place.y_px) - beads[i].home_y);
    first_leads[i].home = {history.last.x, history.last.y};
  }
}

int Tables::lay_out_profiles(const Calibration& calibration) {
  if (!calibration.has_z()) return job.arms.pitch;
  job.z_intervals = std::clamp(job.z_intervals, 32, BL_MAX_HEIGHTS - 1);
  // An imported table may end before the region does.
  const double radius_px = calibration.grid.radius_px();
  job.arms.radii =
      std::min(job.arms.radii, static_cast<int>((radius_px - job.arms.first_px) / job.arms.step_px) + 1);
  if (job.arms.radii < 4)
    throw InputError("the calibration ends at {:g} px, which leaves fewer than 4 radii", radius_px);
  return job.arms.pitch + job.arms.radii * BL_HEIGHTS_PITCH;
}

std::span<const float> Tables::floats_of(std::size_t first, std::size_t end) const {
  const float* stop =
      end < beads.size() ? &floats[beads[end].table] + kOverrun : floats.data() + floats.size();
  return {&floats[beads[first].table], stop};
}

void Tables::tabulate(const Calibration& calibration, const Method& method, std::size_t index) {
  Bead& bead = beads[index];
  bead.home_x = static_cast<int>(std::lround(calibration.beads[index].x_px));
  bead.home_y = static_cast<int>(std::lround(calibration.beads[index].y_px));
  bead.reach_px = reach_px(calibration, index);
  bead.window_px = static_cast<float>(job.roi);
  bead.usable = !calibration.has_z() || calibration.models[index].usable() ? 1 : 0;
  // Nothing is known about z yet, so the first frame starts with a search.
  first_states[index].history = {.traits = {.reach_px = bead.reach_px},
                                 .misses = BL_SCOUT_PLACES,
                                 .fit = {.credit = BL_MAX_CREDIT, .status = BL_LOST, .tested_misfit = 1}};
  first_leads[index] = {.reach_px = bead.reach_px};
  if (bead.usable == 0) return;
  if (calibration.has_z()) {
    bead.from_stack = calibration.models[index].noise_gain > 0 ? 1 : 0;
    bead.z_low = static_cast<float>(calibration.models[index].unusable_below_um / z_step_um);
    bead.z_high =
        static_cast<float>(job.z_intervals - calibration.models[index].unusable_above_um / z_step_um);
  }
  const std::span own = std::span(floats).subspan(bead.table);
  if (by_fit()) {
    tabulate_fit(calibration, index, job.fit, bead, own);
    if (job.grain > 1) bead.spike = 0;
    return;
  }
  const std::vector<float> weights = radial_weights(method, job.arms);
  std::ranges::copy(weights, own.begin());
  if (calibration.has_z()) {
    tabulate_rings(calibration.grid, calibration.models[index], job.arms, weights, job.z_intervals,
                   own.subspan(weights.size()));
  }
}

std::vector<float> Tables::parameters_of(std::span<const BeadState> states) const {
  std::vector<float> values;
  for (const BeadState& state : states)
    values.insert(values.end(), &state.parameters[0], &state.parameters[0] + job.parameters);
  return values;
}

void Tables::add_turn(const Turning& turning, double angle_rad, float sigma_angle_rad,
                      Position& position) const {
  const std::complex<double> turn = std::polar(1.0, angle_rad);
  const std::complex<double> arm =
      std::complex<double>(turning.pivot_x_px, turning.pivot_y_px) * turn * (filters ? filters->step : 1.0);
  position.x_px += arm.real();
  position.y_px += arm.imag();
  // At the angle of the stack there is no sway.
  const std::complex<double> twice = turn * turn;
  const auto [cosine, sine, second_cosine, second_sine] = turning.sway_um;
  position.z_um -= cosine * (turn.real() - 1) + sine * turn.imag() + second_cosine * (twice.real() - 1) +
                   second_sine * twice.imag();
  // Without an angle, the pivot may lie anywhere around the bead.
  const bool is_known = sigma_angle_rad > 0;
  const std::complex<double> doubt =
      is_known ? 1.0 * sigma_angle_rad * arm : std::abs(arm) * std::complex(1.0, 1.0);
  position.sigma_x_px = std::hypot(position.sigma_x_px, static_cast<float>(doubt.imag()));
  position.sigma_y_px = std::hypot(position.sigma_y_px, static_cast<float>(doubt.real()));
  if (!is_known) return;
  position.angle_rad = angle_rad;
  position.sigma_angle_rad = sigma_angle_rad;
}

void Tables::widen(std::size_t bead, double farthest_rad, Position& position) const {
  if (std::isnan(position.x_px) || turnings.empty() || beads[bead].fit.turning == 0) return;
  // A wrong pivot, and without a film what belongs to the optics, do no harm until the bead turns. They do
  // all of it after about a radian.
  const Turning& turning = turnings[bead];
  const float reach = std::min(static_cast<float>(farthest_rad), 1.0F);
  const float share = turning.filmed ? 1 : reach;
  const float factor = std::sqrt(1 + share * share * (turning.widening * turning.widening - 1));
  const float pivot_px = reach * turning.sigma_pivot_px * (filters ? static_cast<float>(filters->step) : 1);
  position.sigma_x_px = std::hypot(factor * position.sigma_x_px, pivot_px);
  position.sigma_y_px = std::hypot(factor * position.sigma_y_px, pivot_px);
  position.sigma_z_um *= factor;
  position.sigma_angle_rad *= factor;
}

Position Tables::position(std::size_t bead, const Result& result) const {
  Position position{.status = static_cast<std::uint32_t>(result.status & ~(BL_MATCHED | BL_SIGHTED))};
  const auto intervals = static_cast<float>(job.z_intervals);
  const ErrorScale::Factors scale =
      filters ? error_scale.at(position.valid() && intervals > 0 ? result.z / intervals : 0.5F)
              : ErrorScale::Factors{};
  if (result.misfit >= 0) position.misfit = scale.misfit * result.misfit;
  if (!position.valid()) return position;
  Point place{beads[bead].home_x + static_cast<double>(result.x),
              beads[bead].home_y + static_cast<double>(result.y)};
  position.sigma_x_px = scale.xy * result.sigma_x;
  position.sigma_y_px = scale.xy * result.sigma_y;
  const float sigma_z = scale.z * result.sigma_z;
  if (job.z_intervals > 0) {
    position.z_um = z_min_um + result.z * z_step_um;
    position.sigma_z_um = static_cast<float>(sigma_z * z_step_um);
  }
  const float step = filters ? static_cast<float>(filters->step) : 1;
  if (by_fit() && !centres_px[bead].empty()) {
    const int below = std::clamp(static_cast<int>(result.z), 0, job.z_intervals - 1);
    const float* centre = &centres_px[bead][2 * static_cast<std::size_t>(below)];
    const float lean_x = centre[2] - centre[0];
    const float lean_y = centre[3] - centre[1];
    const float above = result.z - static_cast<float>(below);
    place.x_px -= centre[0] + above * lean_x;
    place.y_px -= centre[1] + above * lean_y;
    position.sigma_x_px = std::hypot(position.sigma_x_px, step * lean_x * sigma_z);
    position.sigma_y_px = std::hypot(position.sigma_y_px, step * lean_y * sigma_z);
  }
  if (filters) place = filters->to_sensor(place);
  position.x_px = place.x_px;
  position.y_px = place.y_px;
  if (!turnings.empty() && beads[bead].fit.turning != 0)
    add_turn(turnings[bead], result.angle, scale.xy / step * result.sigma_angle, position);
  return position;
}

}  // namespace beadloop::kernels
