#include "calibrate/turning_model.hpp"

#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/cpu_team.hpp"
#include "calibrate/residual.hpp"
#include "calibrate/shape_split.hpp"
#include "core/median.hpp"
#include "templates/guides.hpp"
#include "templates/turning.hpp"

namespace beadloop::calibrating {
namespace {

// The first round knows no angles. The others each leave a small share of the split's error.
constexpr int kSplitRounds = 4;
// The part that turns must have this chi2 in one frame. With less, noise can make another angle fit as well.
constexpr double kMinTurningChi2 = 300;
// A film must show the bead in this share of its frames, with no wider gap between its angles than this.
constexpr double kMinSeenShare = 0.5;
constexpr double kMaxGapRad = kTurnRad / 4;
// The bead's wandering seems to follow its angle with this chi2 once in a thousand films. One turn cannot
// show a longer memory than the second number, from one frame to the next.
constexpr double kMinHarmonicChi2 = 18;
constexpr double kMaxMemory = 0.99;
// The centre of a bead that is neither round nor two round bodies is known about this well.
constexpr double kCentreErrorPx = 0.2;
// Of what the split leaves unexplained, a share like this has been hidden in the position and the angle. The
// first 3% of the noise's variance are not counted, since the stack's own noise can leave that much.
constexpr double kHiddenShare = 0.03;
constexpr double kChanceExcess = 0.03;
// A report speaks of it when that widens the error bars this much.
constexpr float kNotableWidening = 3;
// Another angle looks alike when it leaves less than this share of the energy that turns.
constexpr float kAlikeShare = 0.1F;
// A marker that looks the same after less than a quarter turn would hardly show an angle at all.
constexpr int kMaxSymmetry = 4;

/// One frame of the film, as the tracker fitted it.
struct TurnSighting {
  Point place;
  double z;
  double angle_rad;
  /// In the units of BeadModel::residual.
  float variance;
  /// In counts, on the knots of the bead's image.
  Plane residual;
};

float contrast_of(const BeadModel& model) {
  return model.level() + model.noise_offset;
}

float residual_at(const BeadModel& model, double z) {
  return model.residual[std::clamp<std::ptrdiff_t>(std::lround(z), 0, std::ssize(model.residual) - 1)];
}

/// Holds each pixel between those next to it, which takes out hot ones.
Plane without_spikes(const Plane& pixels) {
  const Eigen::Index size = pixels.rows() - 2;
  const auto beside = [&](int x, int y) { return pixels.block(1 + x, 1 + y, size, size); };
  Plane held = pixels;
  held.block(1, 1, size, size) =
      beside(0, 0)
          .min(beside(-1, 0).max(beside(1, 0)).max(beside(0, -1)).max(beside(0, 1)))
          .max(beside(-1, 0).min(beside(1, 0)).min(beside(0, -1)).min(beside(0, 1)));
  return held;
}

std::vector<TurnSighting> track_film(const LearntBead& bead, std::span<const Crop> film,
                                     const StackFacts& facts) {
  const Tables tables({facts.roi_px, {Point{}}, facts.grid, {bead.model}}, film[0].pixels.view().format, {},
                      facts.grain);
  const CpuKernels cpu = best_cpu_kernels();
  Workspace workspace(tables);
  const Point home{std::round(bead.home.x_px), std::round(bead.home.y_px)};
  const int side = image_side(facts.roi_px);
  std::vector<TurnSighting> sightings;
  Examination seen;
  seen.searches = true;
  for (const Crop& crop : film) {
    const Point start = crop.centres[0] - home;
    const Point home_in_crop = in_crop(home, crop);
    seen.estimate = {.x = static_cast<float>(start.x_px), .y = static_cast<float>(start.y_px)};
    cpu.examine(tables, crop.pixels.view(), static_cast<int>(home_in_crop.x_px),
                static_cast<int>(home_in_crop.y_px), seen, workspace);
    if ((seen.result.status & BL_LOST) != 0) continue;
    const Estimate& e = seen.estimate;
    const Plane residual =
        filtered(without_spikes(Eigen::Map<const Plane>(seen.residuals.data(), facts.roi_px, facts.roi_px)),
                 Stencil::of_samples(home_in_crop.x_px + e.x - seen.left - 0.5 * side),
                 Stencil::of_samples(home_in_crop.y_px + e.y - seen.top - 0.5 * side), side, Beyond::zero);
    if (!residual.allFinite()) continue;
    sightings.push_back(
        {{e.x, e.y}, e.z, e.angle, seen.variance / e.contrast, contrast_of(bead.model) * residual});
  }
  return sightings;
}

template <class Member>
double median_of(std::span<const TurnSighting> sightings, Member member) {
  std::vector<double> values;
  for (const TurnSighting& sighting : sightings) values.push_back(sighting.*member);
  return median(std::move(values));
}

Plane as_coefficients(const Plane& samples) {
  Planes planes = samples.reshaped();
  samples_to_coefficients(planes);
  return plane_of(planes, 0);
}

/// What stands still, as the mean of the film. That holds for a steady turn, and needs no angle to be right.
Plane fixed_by_mean(const ShapeSplit& split, std::span<const TurnSighting> sightings, double z) {
  const Plane turning = as_coefficients(split.turning_at(z));
  Plane sum = 0 * turning;
  for (const TurnSighting& sighting : sightings)
    sum += sighting.residual + turned(turning, sighting.angle_rad);
  return split.shape_at(z) - split.turning_at(z) + sum / static_cast<float>(sightings.size());
}

/// The same by a step of least squares, for any course of the angles. What is wrongly taken to turn is left
/// in the residual twice: where it stood still, and where it was drawn.
Plane fixed_by_angles(const ShapeSplit& split, std::span<const TurnSighting> sightings, double z) {
  Plane sum = 0 * sightings[0].residual;
  for (const TurnSighting& sighting : sightings)
    sum += sighting.residual - turned(as_coefficients(sighting.residual), -sighting.angle_rad);
  return split.shape_at(z) - split.turning_at(z) + sum / static_cast<float>(2 * sightings.size());
}

double widest_gap_rad(std::span<const TurnSighting> sightings) {
  std::vector<double> angles;
  for (const TurnSighting& sighting : sightings)
    angles.push_back(std::remainder(sighting.angle_rad, kTurnRad));
  std::ranges::sort(angles);
  angles.push_back(angles[0] + kTurnRad);
  std::adjacent_difference(angles.begin(), angles.end(), angles.begin());
  return std::ranges::max(std::span(angles).subspan(1));
}

/// The amounts of some curves in a series of values, which all have a mean of 0.
struct Harmonics {
  Harmonics(const Eigen::MatrixXd& curves, const Eigen::VectorXd& values) {
    const Eigen::MatrixXd normal = curves.transpose() * curves;
    amounts = normal.ldlt().solve(curves.transpose() * values);
    const Eigen::VectorXd wander = values - curves * amounts;
    const Eigen::Index pairs = wander.size() - 1;
    const double squares = wander.squaredNorm() + 1e-30;
    const double memory = std::clamp(wander.head(pairs).dot(wander.tail(pairs)) / squares, 0.0, kMaxMemory);
    const double scatter = squares / static_cast<double>(pairs) * (1 + memory) / (1 - memory);
    variance = scatter / normal.diagonal().mean();
    is_significant = amounts.dot(normal * amounts) > kMinHarmonicChi2 * scatter;
  }

  Eigen::VectorXd amounts;
  /// Of each amount, from the bead's wandering.
  double variance;
  bool is_significant;
};

/// The film's height was fixed, and so was the point about which the bead turns.
void learn_what_stands_still(Turning& turning, bool knows_centre, std::span<const TurnSighting> sightings,
                             const SplineGrid& grid) {
  const auto count = std::ssize(sightings);
  Eigen::MatrixXd places(count, 3);
  Eigen::MatrixXd waves(count, turning.sway_um.size());
  for (Eigen::Index i = 0; i < count; ++i) {
    const TurnSighting& seen = sightings[i];
    places.row(i) << seen.place.x_px, seen.place.y_px, seen.z * grid.z_step_um();
    waves.row(i) << std::cos(seen.angle_rad), std::sin(seen.angle_rad), std::cos(2 * seen.angle_rad),
        std::sin(2 * seen.angle_rad);
  }
  places.rowwise() -= places.colwise().mean().eval();
  waves.rowwise() -= waves.colwise().mean().eval();
  Eigen::MatrixXd circle(2 * count, 2);
  circle << waves.col(0), -waves.col(1), waves.col(1), waves.col(0);
  const Harmonics arm(circle, places.leftCols(2).reshaped());
  // Short of clear evidence, a bead is taken to turn about its centre, as far as that is known.
  const double prior = knows_centre ? 0 : kCentreErrorPx * kCentreErrorPx;
  const double trust = arm.is_significant ? 1 : prior / (prior + arm.variance);
  turning.pivot_x_px = static_cast<float>(-trust * arm.amounts(0));
  turning.pivot_y_px = static_cast<float>(-trust * arm.amounts(1));
  turning.sigma_pivot_px = static_cast<float>(std::sqrt(trust * arm.variance));
  if (const Harmonics sway(waves, places.col(2)); sway.is_significant)
    Eigen::Map<Eigen::Vector4f>(turning.sway_um.data()) = sway.amounts.cast<float>();
}

/// Of the part that turns, in one frame at the stack's light.
struct AngleFigures {
  double chi2;
  double sigma_rad;
};

AngleFigures figures_at(const BeadModel& model, double z, const StackFacts& facts) {
  const float contrast = contrast_of(model);
  const double knots_per_z = 1.0 * model.image.z_intervals / facts.grid.z_intervals;
  Drawing drawing(coefficients_of(model.image) / contrast, z * knots_per_z, knots_per_z);
  drawing.turn_with(coefficients_of(model.turning.image) / contrast);
  const Guide guide =
      drawing.guide({centred_box(facts.roi_px, image_side(facts.roi_px)), turning_radius_px(facts.roi_px)},
                    BL_WHOLE_UNKNOWNS);
  const double variance = facts.grain * std::max(residual_at(model, z), model.noise_gain) / contrast;
  return {guide.turning_share * guide.energy / variance,
          std::sqrt(variance * guide.inverse[BL_PACKED(BL_ANGLE, BL_ANGLE)])};
}

/// `excess` is what a turn leaves beyond the stack's residual, in its units. That holds at every height.
void finish(BeadModel& model, const ShapeSplit& split, double z, float excess, const StackFacts& facts) {
  const double pixels = std::numbers::pi * std::pow(turning_radius_px(facts.roi_px), 2) / facts.grain;
  model.turning.widening = static_cast<float>(
      std::sqrt(1 + kHiddenShare * pixels * std::max(excess / model.noise_gain - kChanceExcess, 0.0)));
  for (float& residual : model.residual) residual += std::max(excess, 0.0F);
  model.turning.sigma_rad =
      model.turning.widening * static_cast<float>(figures_at(model, z, facts).sigma_rad);
  const Plane turning =
      (radii_px(image_side(facts.roi_px)) < turning_radius_px(facts.roi_px)).select(split.turning_at(z), 0);
  for (int order = kMaxSymmetry; order > 1; --order) {
    if ((turned(as_coefficients(turning), kTurnRad / order) - turning).square().sum() >
        kAlikeShare * turning.square().sum())
      continue;
    model.warnings +=
        fmt::format("it looks much the same after 1/{} of a turn, so its angle may be off by that\n", order);
    return;
  }
}

bool may_have_angle(const BeadModel& model, const StackFacts& facts) {
  return model.usable() && !model.image.empty() && facts.roi_px >= kMinRoiForAnglePx;
}

/// Returns whether the bead has an angle.
bool split_by_film(LearntBead& bead, std::span<const Crop> film, const StackFacts& facts) {
  BeadModel& model = bead.model;
  ShapeSplit split(model, facts.grid, facts.roi_px, bead.arm);
  model.turning = {split.turning_image(), bead.gradient_centres_px};
  for (int round = 0;; ++round) {
    const std::vector<TurnSighting> sightings = track_film(bead, film, facts);
    if (static_cast<double>(sightings.size()) < kMinSeenShare * static_cast<double>(film.size())) {
      model.warnings +=
          fmt::format("it was seen in only {} of {} frames of the turn\n", sightings.size(), film.size());
      return false;
    }
    const double z = median_of(sightings, &TurnSighting::z);
    if (round < kSplitRounds) {
      split.fit_to((round == 0 ? fixed_by_mean : fixed_by_angles)(split, sightings, z), z);
      model.turning.image = split.turning_image();
      if (figures_at(model, z, facts).chi2 < kMinTurningChi2) return false;
      continue;
    }
    if (const double gap_rad = widest_gap_rad(sightings); gap_rad > kMaxGapRad) {
      model.warnings +=
          fmt::format("it made only {:.0f}% of a whole turn in the film\n", 100 * (1 - gap_rad / kTurnRad));
      return false;
    }
    learn_what_stands_still(model.turning, bead.arm.has_value(), sightings, facts.grid);
    finish(model, split, z,
           static_cast<float>(median_of(sightings, &TurnSighting::variance)) - residual_at(model, z), facts);
    return true;
  }
}

}  // namespace

void learn_turning(LearntBead& bead, std::span<const Crop> film, const StackFacts& facts) {
  if (!may_have_angle(bead.model, facts) || !split_by_film(bead, film, facts)) bead.model.turning = {};
  bead.model.turning.filmed = bead.model.usable();
}

void assume_turning(LearntBead& bead, const StackFacts& facts) {
  BeadModel& model = bead.model;
  if (!may_have_angle(model, facts)) return;
  const ShapeSplit split(model, facts.grid, facts.roi_px, bead.arm);
  model.turning = {split.turning_image(), bead.gradient_centres_px};
  const double z = 0.5 * facts.grid.z_intervals;
  if (figures_at(model, z, facts).chi2 < kMinTurningChi2) {
    model.turning = {};
    return;
  }
  // If the rest belongs to the optics, a turn leaves it twice: where it is, and where it is drawn.
  const Plane in_disc = (radii_px(image_side(facts.roi_px)) < turning_radius_px(facts.roi_px)).cast<float>();
  finish(model, split, z,
         2 * (in_disc * split.unexplained_at(z).square()).sum() / in_disc.sum() / contrast_of(model), facts);
  if (model.turning.widening > kNotableWidening) {
    model.warnings += fmt::format(
        "once it has turned, its error bars are {:.0f} times as wide as its noise, since some of its shape "
        "may "
        "belong to the optics; a film of a turn tells which\n",
        model.turning.widening);
  }
}

}  // namespace beadloop::calibrating
