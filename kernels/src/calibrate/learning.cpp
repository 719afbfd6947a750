#include "calibrate/learning.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/cpu_team.hpp"
#include "calibrate/crops.hpp"
#include "calibrate/noise_fit.hpp"
#include "templates/baking.hpp"
#include "templates/fit_tables.hpp"

namespace beadloop::kernels {
namespace {

// A frame has rings when a radial profile explains this many standard deviations more than chance would.
constexpr double kMinRingSigmas = 8;
// As shares of the noise's energy in a region. A shape or a pattern with less than the first moves a position
// by a fraction of its error bar. A neighbour with less than the second is not worth its time in each frame.
constexpr double kMinShapeEnergy = 0.005;
constexpr double kMinNeighbourEnergy = 0.08;
// A pixel is faulty when it lies beyond all four next to it by so many standard deviations, and by this share
// of the rings there, which a sharp peak that is not learnt yet can give.
constexpr float kFaultSigmas = 6;
constexpr float kFaultShare = 0.3F;
// The first estimates of the noise need no more than one frame in so many.
constexpr std::size_t kQuickNoisePeriod = 8;

Plane pixels_of(const Crop& crop) {
  const ImageView view = crop.pixels.view();
  Plane pixels(view.format.width, view.format.height);
  with_pixel_type(view.format.type,
                  [&]<class Pixel>(Pixel) { std::copy_n(view.row<Pixel>(0), pixels.size(), pixels.data()); });
  return pixels;
}

Point in_crop(Point place, const Crop& crop) {
  return {place.x_px - crop.left, place.y_px - crop.top};
}

Point mean_centre(std::span<const Sighting> sightings, std::size_t index) {
  Point mean;
  for (const Sighting& sighting : sightings) {
    mean.x_px += sighting.crop->centres[index].x_px / static_cast<double>(sightings.size());
    mean.y_px += sighting.crop->centres[index].y_px / static_cast<double>(sightings.size());
  }
  return mean;
}

/// Sets the weight to 0 where a residual stands out alone.
void leave_out_faults(const Plane& residual, const Plane& leeway, Plane& weight) {
  const Eigen::Index inner = residual.rows() - 2;
  const auto at = [&](int x, int y) { return residual.block(x, y, inner, inner); };
  const Plane highest = at(0, 1).max(at(2, 1)).max(at(1, 0).max(at(1, 2)));
  const Plane lowest = at(0, 1).min(at(2, 1)).min(at(1, 0).min(at(1, 2)));
  // The rim has too few pixels next to it, and is held to 0 instead.
  Plane beyond = residual.abs();
  beyond.block(1, 1, inner, inner) = (at(1, 1) - highest).max(lowest - at(1, 1));
  for (Eigen::Index i = 0; i < weight.size(); ++i) weight(i) = beyond(i) < leeway(i) ? weight(i) : 0.0F;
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
    const Plane rings = in_grid_of(0, sighting, pixels - sighting.black);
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
  intervals_ = image_intervals(facts_->grid, model_, facts_->roi_px);
  // Half the frames are left to measure the noise.
  modes_ = axial().smoothest_modes(std::min<Eigen::Index>(intervals_ + 3, frames / 2));
  modes_by_frame_ = (axial().basis() * modes_).cast<float>();
  layers_[0].bake(intervals_);
  // Until the noise is known, no pixel counts as faulty for its size alone.
  NoiseFit(facts_->grain).apply(model_, own().coefficients().minCoeff());
  model_.noise_gain = std::pow(own().coefficients().maxCoeff() - model_.level(), 2.0F) / contrast() / 100;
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

double Learning::noise_energy() const {
  return model_.noise_gain * contrast() * facts_->roi_px * facts_->roi_px;
}

Learning::Residual Learning::residual_of(const Sighting& sighting, Pixels pixels) const {
  const Crop& crop = *sighting.crop;
  const int size = crop.pixels.view().format.width;
  const Plane measured = pixels_of(crop);
  Residual seen{.intensity = Plane::Zero(size, size), .weight = Plane::Ones(size, size)};
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const Pose& pose = sighting.poses[i];
    seen.intensity += pose.amplitude * layers_[i].drawn(in_crop(pose.origin, crop), pose.z, size);
  }
  const auto slope = [&](float tilt, double origin) {
    return (tilt * (Eigen::ArrayXf::LinSpaced(size, 0, static_cast<float>(size - 1)) - static_cast<float>(origin))).eval();
  };
  Plane light = (sighting.light + slope(sighting.tilt_x, sighting.tilt_origin.x_px)).replicate(1, size);
  light.rowwise() += slope(sighting.tilt_y, sighting.tilt_origin.y_px).transpose();
  if (!sensor_.is_flat()) {
    const Point home = in_crop({std::round(home_.x_px), std::round(home_.y_px)}, crop);
    light *= 1 + filtered(sensor_.pattern(), Stencil::of_samples(0.5 * side_ - home.x_px),
                          Stencil::of_samples(0.5 * side_ - home.y_px), size, Beyond::edge);
  }
  const float offset = model_.noise_offset;
  const Plane signal = (seen.intensity + offset).max(BL_MIN_P * contrast());
  seen.residual = (measured - (sighting.black - sighting.light * offset)) / light.max(0.1F * sighting.light) -
                  (seen.intensity + offset);
  // A saturated pixel only says that the light is no less.
  const float full_scale = crop.pixels.view().format.full_scale;
  if (measured.maxCoeff() >= full_scale) seen.residual = (measured >= full_scale).select(seen.residual.max(0), seen.residual);
  const float level = model_.level();
  leave_out_faults(seen.residual,
                   kFaultSigmas * (model_.noise_gain * signal).sqrt() + kFaultShare * (seen.intensity - level).abs(),
                   seen.weight);
  if (pixels == Pixels::weighted && !sighting.weights.empty()) {
    // The crop is larger than the region, and its rim goes by the nearest blocks.
    const auto blocks = static_cast<int>(std::lround(std::sqrt(sighting.weights.size())));
    const auto block_of = [&](int place) { return std::clamp(place / BL_BLOCK_PX, 0, blocks - 1); };
    for (int y = 0; y < size; ++y) {
      const float* row = &sighting.weights[static_cast<std::size_t>(block_of(y - sighting.region_top)) * blocks];
      for (int x = 0; x < size; ++x) seen.weight(x, y) *= row[block_of(x - sighting.region_left)];
    }
  }
  if (!sighting.fitted()) seen.weight.setZero();
  // This also clears what is not a number.
  for (Eigen::Index i = 0; i < seen.weight.size(); ++i) seen.residual(i) = seen.weight(i) > 0 ? seen.residual(i) : 0.0F;
  return seen;
}

// What the crop does not cover is 0, which for a residual leaves the model as it is.
Plane Learning::in_grid_of(std::size_t layer, const Sighting& sighting, const Plane& values) const {
  const Point origin = in_crop(sighting.poses[layer].origin, *sighting.crop);
  return filtered(values, Stencil::of_samples(origin.x_px - 0.5 * side_),
                  Stencil::of_samples(origin.y_px - 0.5 * side_), side_, Beyond::zero);
}

void Learning::learn_layer(std::size_t index, Pixels pixels, bool round_only) {
  Layer& layer = layers_[index];
  // What is not round at first goes to the bead whose rings are the stronger there.
  Plane share = Plane::Ones(side_, side_);
  if (!round_only && layer.is_round() && index + 1 < layers_.size()) {
    share = layer.ring_strength() + 1e-30F;
    Plane all = share;
    for (std::size_t later = index + 1; later < layers_.size(); ++later) all += layers_[later].ring_strength();
    share /= all;
  }
  ModeSums sums(modes_by_frame_, side_);
  Eigen::MatrixXd projections(layer.surface().cols(), std::ssize(sightings_));
  Eigen::VectorXd z(projections.cols());
  for (Eigen::Index i = 0; i < z.size(); ++i) {
    const Sighting& sighting = sightings_[i];
    const Residual seen = residual_of(sighting, pixels);
    const Plane residual = in_grid_of(index, sighting, seen.weight * seen.residual);
    projections.col(i) = layer.projection_of(residual);
    // The bead's frames are learnt as they were seen, which ties its z to the log. A neighbour's z need not be.
    z(i) = index == 0 && sighting.fitted() ? sighting.poses[0].z : sighting.z;
    if (!round_only) sums.add(share * residual);
  }
  layer.learn_surface(axial(), projections, z, false);
  if (!round_only) {
    layer.learn_remainder(sums, modes_, facts_->spectra,
                          kMinShapeEnergy * noise_energy() * static_cast<double>(z.size()));
  }
  layer.bake(intervals_);
}

void Learning::learn_round_parts() {
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) learn_layer(layer, Pixels::weighted, true);
  update_model();
  learn_noise(kQuickNoisePeriod);
}

void Learning::learn_images(Pixels pixels) {
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) learn_layer(layer, pixels, false);
  update_model();
}

void Learning::learn_sensor(Pixels pixels) {
  std::vector<Point> shifts;
  // The knots that every crop covers. An edge that moved with the bead would look like a pattern.
  Plane covered = Plane::Ones(side_, side_);
  for (const Sighting& sighting : sightings_) {
    const Point origin = sighting.poses[0].origin;
    shifts.push_back({origin.x_px - std::round(home_.x_px), origin.y_px - std::round(home_.y_px)});
    const Point corner = in_crop({origin.x_px - 0.5 * side_, origin.y_px - 0.5 * side_}, *sighting.crop);
    const int size = sighting.crop->pixels.view().format.width;
    const auto before = [&](double place) { return std::clamp(1 - static_cast<int>(std::floor(place)), 0, side_); };
    const auto after = [&](double place) {
      return std::clamp(static_cast<int>(std::floor(place)) + side_ + 2 - size, 0, side_);
    };
    covered.topRows(before(corner.x_px)).setZero();
    covered.bottomRows(after(corner.x_px)).setZero();
    covered.leftCols(before(corner.y_px)).setZero();
    covered.rightCols(after(corner.y_px)).setZero();
  }
  const float darkest = BL_MIN_P * contrast();
  const auto residual = [&](Eigen::Index frame) -> Plane {
    const Residual seen = residual_of(sightings_[frame], pixels);
    return covered * in_grid_of(0, sightings_[frame],
                                seen.weight * seen.residual / (seen.intensity + model_.noise_offset).max(darkest));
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
    seen.weight = (pixels_of(*sighting.crop).max(pixels) < full_scale).select(seen.weight, 0);
    seen.residual *= sighting.light;
    const auto all = [](const Plane& plane) { return std::span(plane.data(), plane.size()); };
    noise.add(static_cast<int>(pixels.rows()), all(pixels), all(seen.residual), all(seen.weight));
  }
  // The residual is in units that depend on the noise's offset.
  const float gain_before = model_.noise_gain;
  const float contrast_before = contrast();
  noise.apply(model_, own().coefficients().minCoeff());
  for (float& residual : model_.residual)
    residual = model_.noise_gain + std::max(residual - gain_before, 0.0F) * contrast_before / contrast();
}

void Learning::update_model() {
  model_.intensity = to_coefficients(own().surface());
  model_.image = quantised(own().coefficients().array() - model_.level());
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
  const Tables tables({facts_->roi_px, {Point{}}, facts_->grid, {model_}}, sightings_[0].crop->pixels.view().format,
                      {}, facts_->grain);
  const CpuKernels cpu = best_cpu_kernels();
  Workspace workspace(tables);
  const FitLayout& layout = tables.job.fit;
  const Point home{std::round(home_.x_px), std::round(home_.y_px)};
  const float level = model_.level();
  const float full = contrast();
  Examination seen;
  for (Sighting& s : sightings_) {
    const auto x_of = [&](const Pose& pose) { return static_cast<float>(pose.origin.x_px - home.x_px); };
    const auto y_of = [&](const Pose& pose) { return static_cast<float>(pose.origin.y_px - home.y_px); };
    seen.estimate = {x_of(s.poses[0]),          y_of(s.poses[0]), static_cast<float>(s.poses[0].z),
                     s.black + s.light * level, s.light * full,   s.tilt_x * full,
                     s.tilt_y * full};
    seen.neighbours.clear();
    for (const Pose& pose : std::span(s.poses).subspan(1))
      seen.neighbours.push_back({x_of(pose), y_of(pose), static_cast<float>(s.z), 1, x_of(pose), y_of(pose)});
    const Point home_in_crop = in_crop(home, *s.crop);
    cpu.examine(tables, s.crop->pixels.view(), static_cast<int>(home_in_crop.x_px),
                static_cast<int>(home_in_crop.y_px), seen, workspace);
    s.result = seen.result;
    if (!s.fitted()) continue;

    const Estimate& e = seen.estimate;
    s.poses[0] = {{home.x_px + e.x, home.y_px + e.y}, e.z};
    for (std::size_t i = 0; i < seen.neighbours.size(); ++i) {
      const Neighbour& n = seen.neighbours[i];
      if (n.amplitude > 0) s.poses[i + 1] = {{home.x_px + n.x, home.y_px + n.y}, n.z, n.amplitude};
    }
    s.light = e.contrast / full;
    s.black = e.level - s.light * level;
    s.tilt_x = e.tilt_x / full;
    s.tilt_y = e.tilt_y / full;
    s.region_left = seen.left;
    s.region_top = seen.top;
    s.tilt_origin = {seen.left + 0.5 * (facts_->roi_px - 1), seen.top + 0.5 * (facts_->roi_px - 1)};
    s.variance = seen.variance / full;
    s.weights.clear();
    for (int row = 0; seen.weights != nullptr && row < layout.blocks; ++row)
      std::copy_n(seen.weights + block_index(layout, 0, row), layout.blocks, std::back_inserter(s.weights));
  }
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
      const double distance2 = (sighting.z - z) * (sighting.z - z);
      const double weight = sighting.fitted() ? 1 / (1 + distance2 * distance2) : 0;
      sum += weight * sighting.variance;
      weights += weight;
    }
    const double excess = std::max(sum / weights - model_.noise_gain, 0.0);
    model_.residual[z] = static_cast<float>(sum / weights + excess * 2 * fitted_share / (1 - fitted_share));
  }
}

}  // namespace beadloop::kernels
