#include "calibrate/learning.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "calibrate/crops.hpp"
#include "calibrate/noise_fit.hpp"
#include "calibrate/separation.hpp"
#include "calibrate/stack_tracking.hpp"
#include "calibrate/wobble.hpp"
#include "core/median.hpp"
#include "kernel_names.hpp"
#include "templates/baking.hpp"

namespace beadloop::calibrating {
namespace {

// A frame has rings when a radial profile explains this many standard deviations more than chance would.
constexpr double kMinRingSigmas = 8;
// As shares of the noise's energy in a region. A shape or a pattern with less than the first moves a position
// by a fraction of its error bar. A neighbour with less than the second is not worth its time in each frame.
constexpr double kMinShapeEnergy = 0.005;
constexpr double kMinNeighbourEnergy = 0.08;
// The round part has settled when a lesson changes no frame's image by more than this share of that energy.
constexpr double kSettledChange = 0.1;
// A shape that is not learnt yet lowers a block's weight by up to this factor more at one height than at
// another. Debris lowers it by far more.
constexpr float kWeightSlack = 3;
// A learnt image has at least this many intervals along z. More would follow what the frames of each plane
// have in common by chance.
constexpr int kMinLearntIntervals = 8;
// The first estimates of the noise need no more than one frame in so many.
constexpr std::size_t kQuickNoisePeriod = 8;

Point mean_centre(std::span<const Sighting> sightings, std::size_t index) {
  Point mean;
  for (const Sighting& sighting : sightings) {
    mean.x_px += sighting.crop->centres[index].x_px / static_cast<double>(sightings.size());
    mean.y_px += sighting.crop->centres[index].y_px / static_cast<double>(sightings.size());
  }
  return mean;
}

}  // namespace

Learning::Learning(std::span<const Crop> crops, const StackFacts& facts)
    : facts_(&facts),
      side_(image_side(facts.roi_px)),
      first_projections_(facts.grid.radial_knots, std::ssize(crops)),
      sensor_(side_) {
  layers_.emplace_back(facts.grid, side_, Point{0.5 * side_, 0.5 * side_});
  for (std::size_t i = 0; i < crops.size(); ++i) {
    Sighting sighting{&crops[i], i, facts.z[i], {{crops[i].centres[0], facts.z[i]}}};
    Plane pixels = pixels_of(crops[i]);
    // Only a fault of the sensor gets this high.
    const float mean = pixels.mean();
    pixels = pixels.min(mean + 3 * std::abs(brightest_feature(crops[i].pixels.view()) - mean));
    sighting.black = pixels.mean();
    if (!std::isfinite(sighting.black)) continue;
    const Plane rings = in_grid_of(0, sighting, pixels - sighting.black, side_);
    const Eigen::VectorXd projection = own().projection_of(rings);
    // Noise alone lets each coefficient explain one pixel's worth of variance. Shifting the crop has smoothed
    // the noise, so the variance comes from the crop itself.
    const double explained = own().explained_by(projection);
    const double variance = std::max((pixels - sighting.black).square().sum() - explained, 0.0) /
                                static_cast<double>(pixels.size()) +
                            1e-12 * mean * mean + 1e-30;
    const double knots = facts.grid.radial_knots;
    if (!(explained / variance - knots > kMinRingSigmas * std::sqrt(2 * knots))) continue;
    first_projections_.col(std::ssize(sightings_)) = projection;
    sightings_.push_back(std::move(sighting));
  }
}

void Learning::start() {
  const auto frames = std::ssize(sightings_);
  std::vector<double> z;
  double level = 0;
  for (const Sighting& sighting : sightings_) {
    z.push_back(sighting.z);
    level += sighting.black / static_cast<double>(frames);
  }
  if (z.size() < facts_->z.size()) own_axial_.emplace(facts_->grid, z);
  for (Sighting& sighting : sightings_) sighting.black -= static_cast<float>(level);
  home_ = mean_centre(sightings_, 0);
  layers_[0].learn_surface(axial(), first_projections_.leftCols(frames), Eigen::VectorXd::Zero(frames), true);
  layers_[0].add_to_surface(level);

  model_.intensity = to_coefficients(own().surface());
  level_ = model_.level();
  intervals_ = needed_intervals(facts_->grid, model_, facts_->roi_px, kMinLearntIntervals);
  // Half the frames are left to measure the noise.
  modes_ = axial().smoothest_modes(std::min<Eigen::Index>(intervals_ + 3, frames / 2));
  modes_by_frame_ = (axial().basis() * modes_).cast<float>();
  layers_[0].bake(intervals_);
  // Until the noise is known, no pixel counts as faulty for its size alone.
  NoiseFit(facts_->grain).apply(model_, darkest());
  model_.noise_gain = std::pow(own().coefficients().maxCoeff() - level_, 2.0F) / contrast() / 100;
  learn_noise(kQuickNoisePeriod);
  add_neighbours();
  model_.residual.assign(facts_->grid.z_intervals + 1, model_.noise_gain);
  update_model();
}

void Learning::add_neighbours() {
  for (std::size_t other = 1; other < sightings_[0].crop->centres.size(); ++other) {
    const Point mean = mean_centre(sightings_, other);
    const Point offset{mean.x_px - home_.x_px, mean.y_px - home_.y_px};
    SplineGrid grid = facts_->grid;
    grid.radial_knots += static_cast<int>(std::hypot(offset.x_px, offset.y_px) / grid.radial_step_px);
    layers_.emplace_back(grid, side_, Point{0.5 * side_ + offset.x_px, 0.5 * side_ + offset.y_px});
    layers_.back().bake(intervals_);
    for (Sighting& sighting : sightings_) {
      const Point centre = sighting.crop->centres[other];
      sighting.poses.push_back({{centre.x_px - offset.x_px, centre.y_px - offset.y_px}, sighting.z});
    }
    learn_layer(layers_.size() - 1, Pixels::alike, true);
    const Plane region = layers_.back().drawn({0.5 * facts_->roi_px, 0.5 * facts_->roi_px},
                                              0.5 * facts_->grid.z_intervals, facts_->roi_px);
    if ((region - region.mean()).square().sum() > kMinNeighbourEnergy * noise_energy()) continue;
    layers_.pop_back();
    for (Sighting& sighting : sightings_) sighting.poses.pop_back();
  }
  // Each has taken some of the other's rings for its own.
  for (std::size_t layer = 0; layers_.size() > 1 && layer < layers_.size(); ++layer)
    learn_layer(layer, Pixels::alike, true);
}

float Learning::darkest() const {
  return std::min(own().coefficients().minCoeff(), static_cast<float>(own().surface().minCoeff()));
}

double Learning::residual_variance() const {
  return median(model_.residual) * contrast();
}

double Learning::noise_energy() const {
  return model_.noise_gain * contrast() * facts_->roi_px * facts_->roi_px;
}

Residual Learning::residual_of(const Sighting& sighting, Pixels pixels) const {
  const StackModel model{layers_,
                         sensor_.is_flat() ? nullptr : &sensor_.pattern(),
                         {std::round(home_.x_px), std::round(home_.y_px)},
                         level_,
                         model_.noise_gain,
                         model_.noise_offset};
  if (pixels == Pixels::alike || sighting.weights.size() == 0) return {model, sighting, {}};
  if (pixels == Pixels::weighted) return {model, sighting, sighting.weights};
  const float slack = pixels == Pixels::lenient ? kWeightSlack : 1;
  return {model, sighting, (slack * sighting.weights / usual_weights_).min(1)};
}

void Learning::learn_layer(std::size_t index, Pixels pixels, bool round_only) {
  Layer& layer = layers_[index];
  // What is not round at first goes to the bead whose rings are the stronger there.
  Plane share = Plane::Ones(side_, side_);
  if (!round_only && layer.is_round() && has_neighbours() && own().is_round()) {
    Plane all = Plane::Constant(side_, side_, 1e-30F);
    for (const Layer& other : layers_) {
      if (other.is_round()) all += other.ring_strength().square();
    }
    share = layer.ring_strength().square();
    share /= all;
  }
  const bool separating = !round_only && index > 0 && !own().is_round();
  ModeSums sums(modes_by_frame_, side_);
  std::optional<ModeSums> as_own;
  if (separating) as_own.emplace(modes_by_frame_, side_);
  Eigen::MatrixXd projections(layer.surface().cols(), std::ssize(sightings_));
  Eigen::VectorXd z(projections.cols());
  for (Eigen::Index i = 0; i < z.size(); ++i) {
    const Sighting& sighting = sightings_[i];
    Residual seen = residual_of(sighting, pixels);
    seen.residual *= seen.weight;
    const Plane residual = in_grid_of(index, sighting, seen.residual, side_);
    projections.col(i) = layer.projection_of(residual);
    // A frame is learnt as it was seen, which ties z to the log.
    z(i) = sighting.fitted() ? sighting.poses[index].z : sighting.z;
    if (!round_only) sums.add(share * residual);
    if (as_own) as_own->add(in_grid_of(0, sighting, seen.residual, side_));
  }
  if (!round_only) {
    // What shifting has weakened is made up for in the later rounds, and so is its noise.
    const Eigen::ArrayXf kept =
        facts_->spectra.means_of(ShiftResponse(origins_of(sightings_, index), modes_by_frame_, side_).kept);
    Lesson lesson{sums.amplitudes(), sums.noise(facts_->spectra) / kept.square()};
    if (as_own) {
      lesson = separated(std::move(lesson), index, {&*as_own, &own().remainder()}, sightings_,
                         modes_by_frame_, facts_->spectra);
    }
    if (index > 0) {
      const Eigen::MatrixXf basis =
          spline_basis(intervals_, z * intervals_ / facts_->grid.z_intervals).cast<float>();
      lesson.amplitudes -= layer.ghost_of(own(), lesson.amplitudes, modes_by_frame_, basis);
      const Planes extra = lesson.amplitudes - sums.amplitudes();
      for (Eigen::Index mode = 0; mode < extra.cols(); ++mode)
        projections +=
            layer.projection_of(plane_of(extra, mode)) * modes_by_frame_.col(mode).transpose().cast<double>();
    }
    layer.learn_remainder(std::move(lesson.amplitudes), lesson.noise, modes_, facts_->spectra,
                          kMinShapeEnergy * noise_energy() * static_cast<double>(z.size()));
  }
  layer.learn_surface(axial(), projections, z, false);
  layer.bake(intervals_);
}

bool Learning::learn_round_parts() {
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) learn_layer(layer, Pixels::weighted, true);
  update_model();
  learn_noise(kQuickNoisePeriod);
  return own().last_change() < kSettledChange * noise_energy();
}

double Learning::learn_own_image(Pixels pixels) {
  const Planes before = own().coefficients();
  learn_layer(0, pixels, false);
  update_model();
  // The outermost planes lie beyond the range, where the frames hardly hold them.
  const Planes change = (own().coefficients() - before).middleCols(1, before.cols() - 2);
  return change.colwise().squaredNorm().maxCoeff() / noise_energy();
}

void Learning::learn_neighbours_images(Pixels pixels) {
  for (std::size_t layer = 1; layer < layers_.size(); ++layer) learn_layer(layer, pixels, false);
}

// The fitted heights stray from the log a little because the tracker weighs pixels by their noise, and more
// where the focus moved unevenly, which the part that is not round is too stiff to follow.
bool Learning::tie_heights_to_log() {
  Eigen::VectorXd strays = Eigen::VectorXd::Zero(std::ssize(sightings_));
  std::vector<double> error_bars;
  for (Eigen::Index i = 0; i < strays.size(); ++i) {
    const Sighting& sighting = sightings_[i];
    if (!sighting.fitted()) continue;
    strays(i) = sighting.poses[0].z - sighting.z;
    error_bars.push_back(sighting.result.sigma_z);
  }
  const Eigen::VectorXd moves = shift_heights(axial().smooth(strays, own().stiffness()));
  return moves.norm() > median(std::move(error_bars)) * std::sqrt(strays.size());
}

// The first shift leaves ripples, because the image was smoothed along z at the wrong heights. So the round
// part is learnt again at the better ones.
bool Learning::take_out_wobble() {
  const auto shift = [&] {
    const Wobble wobble = find_wobble(model_, sightings_, facts_->grid, facts_->roi_px);
    model_.scale_error = static_cast<float>(wobble.scale_error);
    if (!wobble.shifts) return false;
    model_.wobble_um = static_cast<float>(wobble.size * facts_->grid.z_step_um());
    shift_heights(*wobble.shifts);
    return true;
  };
  if (!shift()) return false;
  track();
  std::vector<double> z(sightings_.size());
  std::ranges::transform(sightings_, z.begin(),
                         [](const Sighting& s) { return s.fitted() ? s.poses[0].z : s.z; });
  own_axial_.emplace(facts_->grid, z);
  learn_layer(0, Pixels::relative, true);
  update_model();
  track();
  shift();
  return true;
}

Eigen::VectorXd Learning::shift_heights(const Eigen::VectorXd& shifts) {
  Eigen::VectorXd moves = axial().basis() * shifts;
  layers_[0].shift_heights(shifts);
  layers_[0].bake(intervals_);
  for (Eigen::Index i = 0; i < moves.size(); ++i) sightings_[i].poses[0].z -= moves(i);
  update_model();
  return moves;
}

void Learning::learn_sensor(Pixels pixels) {
  std::vector<Point> shifts;
  shifts.reserve(sightings_.size());
  for (const Sighting& sighting : sightings_) {
    const Point origin = sighting.poses[0].origin;
    shifts.push_back({origin.x_px - std::round(home_.x_px), origin.y_px - std::round(home_.y_px)});
  }
  // An edge that moved with the bead would look like a pattern.
  const Plane covered = always_covered(sightings_, side_);
  const float faintest = BL_MIN_P * contrast();
  const auto residual = [&](Eigen::Index frame) -> Plane {
    const Residual seen = residual_of(sightings_[frame], pixels);
    return covered *
           in_grid_of(0, sightings_[frame],
                      seen.weight * seen.residual / (seen.intensity + model_.noise_offset).max(faintest),
                      side_);
  };
  sensor_.learn(residual, shifts, modes_by_frame_, facts_->spectra,
                kMinShapeEnergy * model_.noise_gain / contrast());
}

void Learning::learn_noise(std::size_t period) {
  NoiseFit noise(facts_->grain);
  for (std::size_t i = 0; i < sightings_.size(); i += period) {
    const Sighting& sighting = sightings_[i];
    Residual seen = residual_of(sighting, Pixels::weighted);
    const Plane pixels = sighting.black + sighting.light * seen.intensity;
    const float full_scale = sighting.crop->pixels.view().format.full_scale;
    if (const Plane measured = pixels_of(*sighting.crop); measured.maxCoeff() >= full_scale)
      seen.weight = (measured.max(pixels) < full_scale).select(seen.weight, 0);
    seen.residual *= sighting.light;
    const auto all = [](const Plane& plane) { return std::span(plane.data(), plane.size()); };
    noise.add(static_cast<int>(pixels.rows()), all(pixels), all(seen.residual), all(seen.weight));
  }
  // The residual and the sensor's pattern are in units that depend on the noise's offset.
  const float gain_before = model_.noise_gain;
  const float contrast_before = contrast();
  noise.apply(model_, darkest());
  for (float& residual : model_.residual)
    residual = model_.noise_gain + std::max(residual - gain_before, 0.0F) * contrast_before / contrast();
  if (sensor_.is_flat()) return;
  sensor_.scale(contrast_before / contrast());
  update_model();
}

void Learning::update_model() {
  model_.intensity = to_coefficients(own().surface());
  level_ = model_.level();
  model_.image = quantised(own().coefficients().array() - level_);
  model_.neighbours.clear();
  for (const Layer& layer : std::span(layers_).subspan(1)) {
    model_.neighbours.push_back({static_cast<float>(layer.centre().x_px - 0.5 * side_),
                                 static_cast<float>(layer.centre().y_px - 0.5 * side_),
                                 quantised(layer.coefficients())});
  }
  const Plane gains = 1 + sensor_.pattern();
  model_.gains.assign(gains.data(), gains.data() + (sensor_.is_flat() ? 0 : gains.size()));
}

void Learning::track() {
  usual_weights_ = track_stack(sightings_, model_, facts_->grid, facts_->roi_px, facts_->grain,
                               {std::round(home_.x_px), std::round(home_.y_px)});
  set_residual();
}

// At each height of the grid, the mean over the nearest frames. An image that was fitted to these very frames
// leaves less of them than it will of others.
void Learning::set_residual() {
  const double fitted_share =
      own().is_round() ? 0 : static_cast<double>(modes_.cols()) / static_cast<double>(sightings_.size());
  for (int z = 0; z <= facts_->grid.z_intervals; ++z) {
    double weights = 1e-30;
    double sum = weights * model_.noise_gain;
    for (const Sighting& sighting : sightings_) {
      const double weight = sighting.fitted() ? sighting.nearness_to(z) : 0;
      sum += weight * sighting.variance;
      weights += weight;
    }
    const double excess = std::max(sum / weights - model_.noise_gain, 0.0);
    model_.residual[z] = static_cast<float>(sum / weights + excess * 2 * fitted_share / (1 - fitted_share));
  }
}

}  // namespace beadloop::calibrating
