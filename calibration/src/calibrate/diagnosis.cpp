#include "calibrate/diagnosis.hpp"

#include <fmt/format.h>

#include <Eigen/Core>
#include <algorithm>
#include <numbers>
#include <set>

#include "calibrate/crops.hpp"
#include "core/median.hpp"
#include "kernel_names.hpp"
#include "spline.hpp"

namespace beadloop::calibrating {
namespace {

// A scale that is less well known than this would be the largest error of most measurements.
constexpr float kPoorScaleError = 0.03F;
// Images that differ by under five standard deviations are alike. With one frame a plane, that frame's noise
// is in them too.
constexpr double kIndistinctChi2 = 25;
constexpr double kIndistinctSweptChi2 = 200;
// A bead that is no further than this beyond an end is not grossly wrong if it is taken to be at that end.
constexpr double kHarmlessUm = 0.3;
// The optics change the pace of the rings by less than this share from one plane to the next.
constexpr double kUnevenPace = 0.12;
// A fit's first steps do not subtract neighbours. They start to fail when one has this share of the bead's
// energy there.
constexpr double kCoveringShare = 0.25;

class Diagnosis {
 public:
  Diagnosis(const BeadModel& model, std::span<const Sighting> sightings, const SplineGrid& grid, int roi_px,
            float grain)
      : model_(&model),
        sightings_(sightings),
        grid_(grid),
        roi_px_(roi_px),
        noise_(grain * model.noise_gain * (model.level() + model.noise_offset)) {
    for (int z = 0; z <= grid.z_intervals; ++z) images_.push_back(image_at(z));
    // A log may give each frame of a plane a height of its own.
    std::set<double> heights;
    for (const Sighting& sighting : sightings) heights.insert(sighting.z);
    waits_ = 2 * heights.size() <= sightings.size();
    for (const double z : heights) {
      if (planes_.empty() || z > planes_.back() + 0.5) planes_.push_back(z);
    }
    for (std::size_t i = 1; i < planes_.size(); ++i)
      steps_.emplace_back(image_at(planes_[i]) - image_at(planes_[i - 1]));
  }

  [[nodiscard]] double um(double z) const { return grid_.z_min_um + z * grid_.z_step_um(); }

  /// Whether the rings change with z by more than the noise of a frame, anywhere in the range.
  [[nodiscard]] bool changes_with_z() const {
    Eigen::VectorXd mean = 0 * images_[0];
    for (const Eigen::VectorXd& image : images_) mean += image / images_.size();
    double spread = 0;
    for (const Eigen::VectorXd& image : images_) spread += (image - mean).squaredNorm();
    return spread > static_cast<double>(images_.size()) * grid_.radial_knots;
  }

  /// The longest run of heights that look like no other, as its first and last.
  [[nodiscard]] std::pair<int, int> unambiguous_range() const {
    std::pair longest(0, -1);
    const int lowest = indistinct_from(0);
    const int highest = grid_.z_intervals - indistinct_from(grid_.z_intervals);
    for (int z = lowest, first = lowest; z <= highest; ++z) {
      if (has_twin(z, -1) || has_twin(z, 1)) first = z + 1;
      if (z - first > longest.second - longest.first) longest = {first, z};
    }
    return longest;
  }

  /// How many intervals at an end cannot be told from that end. Nothing shows how far beyond it the image
  /// stays the same, so a bead that is seen there may be anywhere.
  [[nodiscard]] int indistinct_from(int end) const {
    const double energy = images_[end].squaredNorm();
    int reach = 0;
    for (int step = 1; step <= grid_.z_intervals; ++step) {
      const Eigen::VectorXd& image = images_[std::abs(end - step)];
      if (energy * (image.normalized() - images_[end].normalized()).squaredNorm() <
          (waits_ ? kIndistinctChi2 : kIndistinctSweptChi2))
        reach = step;
    }
    return reach * grid_.z_step_um() < kHarmlessUm && !may_have_stalled() ? 0 : reach + 1;
  }

  [[nodiscard]] std::string saturation() const;
  [[nodiscard]] std::string crowding() const;
  [[nodiscard]] std::string focus() const;
  [[nodiscard]] std::string steps() const;
  [[nodiscard]] std::string log() const;

 private:
  /// The rings less their mean, scaled so that a frame's noise has a variance of 1 in every direction.
  [[nodiscard]] Eigen::VectorXd image_at(double z) const {
    const Profile profile(grid_, model_->intensity, z);
    const Eigen::ArrayXd radii = Eigen::ArrayXd::LinSpaced(roi_px_, 0.25, 0.5 * roi_px_ - 0.25);
    const Eigen::ArrayXd values =
        radii.unaryExpr([&](double r) { return static_cast<double>(profile.at(grid_, r)); });
    return (values - (values * radii).sum() / radii.sum()) * (std::numbers::pi * radii / noise_).sqrt();
  }

  /// In the central quarter of the region, where a fit starts. It is the mean over all heights.
  [[nodiscard]] double core_energy(const LearntImage& image) const {
    const Planes planes = coefficients_of(image);
    const int first = (image_side(roi_px_) - roi_px_ / 2) / 2;
    double energy = 0;
    for (Eigen::Index z = 0; z < planes.cols(); ++z) {
      const Plane core = plane_of(planes, z).block(first, first, roi_px_ / 2, roi_px_ / 2);
      energy += (core - core.mean()).square().sum();
    }
    return energy / static_cast<double>(planes.cols());
  }

  /// The logarithm of how fast the image changes, from each plane to the next.
  [[nodiscard]] Eigen::ArrayXd log_paces() const {
    Eigen::ArrayXd paces(steps_.size());
    for (int i = 0; i < paces.size(); ++i)
      paces(i) = std::log(steps_[i].norm() / (planes_[i + 1] - planes_[i]) + 1e-30);
    return paces;
  }

  /// Whether the focus may have stood still at an end while the log went on by a step that matters. One that
  /// waits at each plane has settled there.
  [[nodiscard]] bool may_have_stalled() const {
    if (waits_) return false;
    const Eigen::ArrayXd paces = log_paces();
    std::vector<double> changes;
    for (int i = 1; i < paces.size(); ++i) changes.push_back(std::abs(paces(i) - paces(i - 1)));
    return median(std::move(changes)) > kUnevenPace || 2 * grid_.z_step_um() > kHarmlessUm;
  }

  /// Whether the image, having moved away from that at `z`, comes back nearer than the tracker can tell.
  [[nodiscard]] bool has_twin(int z, int direction) const {
    const double energy = images_[z].squaredNorm();
    const double limit = 0.03 * energy + 36;
    const Eigen::VectorXd own = images_[z].normalized();
    double furthest = 0;
    for (int other = z; other + direction >= 0 && other + direction <= grid_.z_intervals;
         other += direction) {
      const Eigen::VectorXd from = images_[other].normalized();
      const Eigen::VectorXd along = images_[other + direction].normalized() - from;
      const double share = std::clamp((own - from).dot(along) / (along.squaredNorm() + 1e-30), 0.0, 1.0);
      const double distance = energy * (from + share * along - own).squaredNorm();
      if (distance < limit && furthest > 2 * distance + limit) return true;
      furthest = std::max(furthest, distance);
    }
    return false;
  }

  const BeadModel* model_;
  std::span<const Sighting> sightings_;
  SplineGrid grid_;
  int roi_px_;
  double noise_;
  bool waits_ = false;                   // whether the focus waited at most planes
  std::vector<Eigen::VectorXd> images_;  // at each height of the grid
  std::vector<double> planes_;
  std::vector<Eigen::VectorXd> steps_;  // from each plane's image to the next
};

std::string Diagnosis::saturation() const {
  std::vector<double> heights;
  for (const Sighting& sighting : sightings_) {
    const ImageView region = sighting.crop->pixels.view();
    if (brightest_feature(region) >= region.format.full_scale) heights.push_back(um(sighting.z));
  }
  if (heights.empty()) return {};
  return fmt::format("it is saturated in {} frames, between z = {:.2f} and {:.2f} um; use less light",
                     heights.size(), std::ranges::min(heights), std::ranges::max(heights));
}

std::string Diagnosis::crowding() const {
  for (const NeighbourModel& neighbour : model_->neighbours) {
    if (core_energy(neighbour.image) < kCoveringShare * core_energy(model_->image)) continue;
    return fmt::format("a neighbour {:.0f} px away covers its inner rings, so it may often be lost",
                       std::hypot(neighbour.x_px, neighbour.y_px));
  }
  const auto crowded = std::ranges::count_if(
      sightings_, [](const Sighting& sighting) { return (sighting.result.status & BL_CROWDED) != 0; });
  if (5 * crowded < std::ssize(sightings_)) return {};
  return fmt::format(
      "a neighbour or dirt is subtracted or left out in {} of {} frames, which costs time and precision",
      crowded, sightings_.size());
}

// The rings are narrowest in focus.
std::string Diagnosis::focus() const {
  std::vector<double> widths;
  for (int z = 0; z <= grid_.z_intervals; ++z) {
    const Profile profile(grid_, model_->intensity, z);
    double energy = 1e-30;
    double moment = 0;
    for (int r = 1; 2 * r < roi_px_; ++r) {
      const double ring = r * std::pow(profile.at(grid_, r + 0.5) - profile.at(grid_, r - 0.5), 2);
      energy += ring;
      moment += ring * r;
    }
    widths.push_back(moment / energy);
  }
  const auto narrowest = std::ranges::min_element(widths);
  if (std::min(widths.front(), widths.back()) < 1.1 * *narrowest) return {};
  return fmt::format("the stack crosses focus near z = {:.2f} um, and the two sides can look alike",
                     um(static_cast<double>(narrowest - widths.begin())));
}

// A spline can follow the rings only while each step changes them much as the last one did.
std::string Diagnosis::steps() const {
  std::vector<double> turns;
  for (std::size_t i = 1; i < steps_.size(); ++i)
    turns.push_back(std::acos(std::clamp(steps_[i].normalized().dot(steps_[i - 1].normalized()), -1.0, 1.0)));
  if (median(turns) < 0.7) return {};
  return fmt::format("the steps of about {:.2g} um are too coarse for how fast its rings change",
                     (grid_.z_max_um - grid_.z_min_um) / static_cast<double>(steps_.size()));
}

std::string Diagnosis::log() const {
  std::vector<double> misses;
  std::vector<double> error_bars;
  for (const Sighting& sighting : sightings_) {
    misses.push_back(std::abs(sighting.poses[0].z - sighting.z));
    error_bars.push_back(sighting.result.sigma_z);
  }
  const double step = grid_.z_intervals / static_cast<double>(std::max<std::size_t>(steps_.size(), 1));
  if (const double miss = median(misses); miss > 0.3 * step + 2 * median(error_bars)) {
    return fmt::format(
        "the focus did not move as logged, or the bead moved: frames are typically {:.2g} um off",
        miss * grid_.z_step_um());
  }
  // Rings change at a pace that is itself smooth in z, so a ripple on it comes from the focus.
  constexpr int kReach = 5;
  const Eigen::ArrayXd paces = log_paces();
  std::vector<double> ripples;
  for (int i = kReach; i + kReach < paces.size(); ++i)
    ripples.push_back(std::abs(paces(i) - paces.segment(i - kReach, 2 * kReach + 1).mean()));
  if (median(ripples) < kUnevenPace) return {};
  return fmt::format("the focus did not move as logged: its steps were uneven by about {:.0f}%",
                     150 * median(ripples));
}

}  // namespace

void diagnose(BeadModel& model, std::span<const Sighting> sightings, const SplineGrid& grid, int roi_px,
              float grain) {
  const Diagnosis diagnosis(model, sightings, grid, roi_px, grain);
  if (!diagnosis.changes_with_z()) {
    model.failure = "its rings do not change with z; did the focus move?";
    return;
  }
  const auto [first, last] = diagnosis.unambiguous_range();
  if (4 * (last - first) < grid.z_intervals) {
    const char* cause = "different heights look alike; did the focus move as logged?";
    if (!diagnosis.focus().empty()) cause = "the stack crosses focus; calibrate on one side of it";
    if (!diagnosis.crowding().empty()) cause = "a neighbour or dirt covers too much of it";
    model.failure = fmt::format("z is ambiguous, because {}", cause);
    return;
  }
  model.unusable_below_um = static_cast<float>(first * grid.z_step_um());
  model.unusable_above_um = static_cast<float>((grid.z_intervals - last) * grid.z_step_um());
  const std::string ambiguity =
      last - first == grid.z_intervals
          ? ""
          : fmt::format("z is ambiguous outside {:.2f} to {:.2f} um, and is flagged there",
                        diagnosis.um(first), diagnosis.um(last));
  const std::string scale =
      model.scale_error < kPoorScaleError
          ? ""
          : fmt::format("the scale of z is known only to {:.0f}%; take more frames at each height",
                        100 * model.scale_error);
  for (const std::string& warning : {scale, diagnosis.saturation(), diagnosis.focus(), ambiguity,
                                     diagnosis.steps(), diagnosis.log(), diagnosis.crowding()}) {
    if (!warning.empty()) model.warnings += warning + '\n';
  }
}

}  // namespace beadloop::calibrating
