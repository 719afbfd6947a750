#include "calibrate/refinement.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "backends/cpu/cpu_team.hpp"
#include "calibrate/axial_fit.hpp"
#include "calibrate/backdrop_fit.hpp"
#include "calibrate/radial_fit.hpp"
#include "fit_tables.hpp"

namespace beadloop::kernels {
namespace {

// Angular terms with less than this share of the noise's energy move a position by a fraction of its error
// bar.
constexpr double kLeastAngularEnergy = 0.03;

/// One frame as the tracker fitted it. The arrays have a value for each pixel of the crop.
struct Look {
  const Sighting& sighting;
  Estimate estimate;
  int home_x, home_y;  // in the crop
  std::span<const float> pixels, models, residuals, weights;

  [[nodiscard]] Point centre() const {
    return {home_x + static_cast<double>(estimate.x), home_y + static_cast<double>(estimate.y)};
  }
};

class Refinement {
 public:
  Refinement(BeadModel& model, std::span<Sighting> sightings, Point home, const SplineGrid& grid, float grain)
      : model_(&model),
        sightings_(sightings),
        home_(home),
        grid_(grid),
        grain_(grain),
        format_(sightings[0].crop->pixels.view().format),
        roi_px_(format_.width) {
    model.residual.assign(grid.z_intervals + 1, model.noise_gain);
  }

  /// Whether a model that has just been through a round leaves more than noise.
  [[nodiscard]] bool leaves_much() const {
    const auto disturbed = std::ranges::count_if(sightings_, &Sighting::disturbed);
    return 10 * disturbed > std::ssize(sightings_) ||
           Eigen::Map<const Eigen::VectorXf>(model_->residual.data(), grid_.z_intervals + 1).mean() >
               1.03F * model_->noise_gain;
  }

  /// Tracks every frame, and sets the model's residual from that.
  void track(const std::function<void(const Look&)>& visit = {});

  void learn_backdrop();

  /// Learns the radial term and the angular ones up to an order of 0, 2 or 4. Returns whether the two highest
  /// orders are worth keeping.
  template <int kOrder>
  bool learn_surfaces();

 private:
  [[nodiscard]] float contrast() const { return level_of(*model_) + model_->noise_offset; }
  [[nodiscard]] Eigen::VectorXd coefficients_at(double z, int terms) const;
  void set_residual();
  void take_out_backdrop(const Look& look, std::span<float> pixels) const;
  template <int kTerms>
  [[nodiscard]] ProfileEquations equations_of(const Look& look, float full_contrast) const;

  BeadModel* model_;
  std::span<Sighting> sightings_;
  Point home_;
  SplineGrid grid_;
  float grain_;
  ImageFormat format_;
  int roi_px_;
};

Estimate scaled(Estimate e, float level, float contrast) {
  e.level *= level;
  for (float* value : {&e.contrast, &e.tilt_x, &e.tilt_y}) *value *= contrast;
  return e;
}

void Refinement::take_out_backdrop(const Look& look, std::span<float> pixels) const {
  for (int i = 0; i < std::ssize(model_->backdrop); ++i) {
    const int x = i % roi_px_ - roi_px_ / 2 + look.home_x;
    const int y = i / roi_px_ - roi_px_ / 2 + look.home_y;
    if (std::min(x, y) >= 0 && std::max(x, y) < roi_px_) pixels[y * roi_px_ + x] *= model_->backdrop[i];
  }
}

void Refinement::track(const std::function<void(const Look&)>& visit) {
  const Tables tables({roi_px_, {Point{}}, grid_, {*model_}}, format_, {}, grain_);
  const CpuKernels cpu = best_cpu_kernels();
  Workspace workspace(tables);
  const std::size_t count = static_cast<std::size_t>(roi_px_) * roi_px_;
  Examination seen{.residuals = std::vector<float>(count), .weights = std::vector<float>(count)};
  const float full_contrast = contrast();
  const float level = full_contrast - model_->noise_offset + 1e-20F;
  for (Sighting& sighting : sightings_) {
    const Crop& crop = *sighting.crop;
    const int home_x = static_cast<int>(std::lround(home_.x_px)) - crop.left;
    const int home_y = static_cast<int>(std::lround(home_.y_px)) - crop.top;
    seen.estimate = scaled(sighting.estimate, level, full_contrast);
    seen.estimate.z = static_cast<float>(sighting.z);
    cpu.examine(tables, crop.pixels.view(), home_x, home_y, seen, workspace);
    sighting.result = seen.result;
    sighting.disturbed = seen.disturbed || !sighting.fitted();
    if (!sighting.fitted()) continue;
    sighting.estimate = scaled(seen.estimate, 1 / level, 1 / full_contrast);
    sighting.variance = seen.variance / full_contrast;
    if (!visit) continue;
    const std::vector<float> pixels = to_floats(crop.pixels.view());
    std::vector<float> models = pixels;
    const Look look{sighting, seen.estimate, home_x, home_y, pixels, models, seen.residuals, seen.weights};
    take_out_backdrop(look, models);
    for (std::size_t i = 0; i < count; ++i) models[i] -= seen.residuals[i];
    visit(look);
  }
  set_residual();
}

// At each height of the grid, the mean over the nearest frames.
void Refinement::set_residual() {
  for (int z = 0; z <= grid_.z_intervals; ++z) {
    double weights = 1e-30;
    double sum = weights * model_->noise_gain;
    for (const Sighting& sighting : sightings_) {
      const double distance2 = (sighting.z - z) * (sighting.z - z);
      const double weight = sighting.fitted() ? 1 / (1 + distance2 * distance2) : 0;
      sum += weight * sighting.variance;
      weights += weight;
    }
    model_->residual[z] = static_cast<float>(sum / weights);
  }
}

void Refinement::learn_backdrop() {
  BackdropFit backdrop(roi_px_);
  const float darkest = 0.01F * contrast();
  track([&](const Look& look) {
    const float gain = std::max(model_->residual[std::lround(look.sighting.z)], model_->noise_gain);
    for (int i = 0; i < std::ssize(look.pixels); ++i) {
      if (look.weights[i] == 0) continue;
      backdrop.add(i % roi_px_ - look.home_x + roi_px_ / 2, i / roi_px_ - look.home_y + roi_px_ / 2,
                   look.pixels[i], look.models[i],
                   gain * std::max(look.models[i] + model_->noise_offset, darkest));
    }
  });
  model_->backdrop = backdrop.factors();
}

Eigen::VectorXd Refinement::coefficients_at(double z, int terms) const {
  const SplinePlace place = axial_place(grid_, z);
  const int knots = grid_.radial_knots;
  Eigen::MatrixXd by_knot = Eigen::MatrixXd::Zero(terms, knots);
  for (int j = 0; j < knots; ++j) {
    by_knot(0, j) = place.value(&model_->intensity[j], knots);
    for (int k = 1; k < terms && k * grid_.coefficients() <= model_->angular.size(); ++k)
      by_knot(k, j) = place.value(&model_->angular[(k - 1) * grid_.coefficients() + j], knots);
  }
  return by_knot.reshaped();
}

template <int kTerms>
ProfileEquations Refinement::equations_of(const Look& look, float full_contrast) const {
  const Estimate& e = look.estimate;
  const auto per_px = static_cast<float>(1 / grid_.radial_step_px);
  const float middle = 0.5F * static_cast<float>(roi_px_ - 1);
  const float light_at_bead = e.contrast + e.tilt_x * (e.x + static_cast<float>(look.home_x) - middle) +
                              e.tilt_y * (e.y + static_cast<float>(look.home_y) - middle);
  ProfileSums<kTerms> sums(grid_.radial_knots);
  for_each_pixel(roi_px_, look.centre(), grid_, [&](int i, float dx, float dy, float r) {
    if (look.weights[i] == 0) return;
    const float light = std::max(light_at_bead + e.tilt_x * dx + e.tilt_y * dy, 0.1F * e.contrast);
    const float p = std::max((look.models[i] - e.level + e.contrast) / light, 0.02F);
    const float scale = per_px / std::sqrt(r * r * per_px * per_px + BL_ANGULAR_CORE * BL_ANGULAR_CORE);
    typename ProfileSums<kTerms>::Factors factors;
    factors(0) = 1;
    for (int k = 1; k < kTerms; k += 2) {
      const auto [real, imaginary] =
          k == 1 ? std::pair(1.0F, 0.0F) : std::pair(factors(k - 2), factors(k - 1));
      factors(k) = scale * (real * dx - imaginary * dy);
      factors(k + 1) = scale * (real * dy + imaginary * dx);
    }
    sums.add(r * per_px, factors, look.weights[i] / p, look.residuals[i] * full_contrast / light);
  });
  return sums.equations();
}

template <int kOrder>
bool Refinement::learn_surfaces() {
  constexpr int kTerms = 1 + 2 * kOrder;
  const std::size_t size = grid_.coefficients();
  model_->angular.resize(std::min(model_->angular.size(), (kTerms - 1) * size));
  const int knots = grid_.radial_knots;
  const float full_contrast = contrast();
  Eigen::MatrixXd profiles(std::ssize(sightings_), knots * kTerms);
  Eigen::MatrixXd band = ProfileEquations(knots, kTerms).band;
  std::vector<double> z;
  NoiseFit noise(grain_);
  double trusted = 0;
  track([&](const Look& look) {
    const ProfileEquations equations = equations_of<kTerms>(look, full_contrast);
    const Eigen::VectorXd before = coefficients_at(look.estimate.z, kTerms);
    profiles.row(std::ssize(z)) = before + equations.solve(before);
    band += equations.band;
    z.push_back(look.sighting.z);
    trusted += std::reduce(look.weights.begin(), look.weights.end());
    noise.add(roi_px_, look.models, look.residuals, look.weights);
  });
  if (5 * z.size() < 4 * sightings_.size()) return false;

  const Whitening whitening(band / z.size());
  const AxialFit axial(grid_, z);
  const std::vector<float> surfaces =
      whitening.undone(axial.surface(whitening.of(profiles.topRows(std::ssize(z)))));
  model_->angular.resize((kTerms - 1) * size);
  for (std::size_t i = 0; i < size; ++i) {
    model_->intensity[i] = surfaces[i * kTerms];
    for (int k = 1; k < kTerms; ++k) model_->angular[(k - 1) * size + i] = surfaces[i * kTerms + k];
  }
  // The residual is in units that depend on the noise's offset.
  const float gain_before = model_->noise_gain;
  const float noise_before = gain_before * full_contrast;
  noise.apply(*model_);
  for (float& residual : model_->residual)
    residual = model_->noise_gain + std::max(residual - gain_before, 0.0F) * full_contrast / contrast();

  double energy = 0;
  for (int height = 0; height <= grid_.z_intervals; ++height) {
    Eigen::VectorXd angular = coefficients_at(height, kTerms);
    angular.reshaped(kTerms, knots).topRows(std::max(kTerms - 4, 1)).setZero();
    energy += whitening.of(angular.transpose()).squaredNorm() / (grid_.z_intervals + 1);
  }
  // Where pixels are left out, the terms pick up some of what is there.
  const double pixels = roi_px_ * roi_px_;
  const double left_out = std::max(0.95 - trusted / (pixels * static_cast<double>(z.size())), 0.0);
  return energy > (kLeastAngularEnergy + 1.5 * left_out) * noise_before * pixels;
}

}  // namespace

// The order matters. The radial term first gets clear of neighbours and dust, which the other parts could
// take for their own. Angular terms and a backdrop can each explain much of the other, so the terms are tried
// only when a backdrop is not enough, and then go first.
void refine(BeadModel& model, std::span<Sighting> sightings, Point home, const SplineGrid& grid,
            float grain) {
  Refinement refinement(model, sightings, home, grid, grain);
  refinement.learn_backdrop();
  if (model.backdrop.empty() && !refinement.leaves_much()) return;
  model.backdrop.clear();
  model.residual.assign(model.residual.size(), model.noise_gain);
  refinement.learn_surfaces<0>();
  refinement.learn_surfaces<0>();
  refinement.learn_backdrop();

  int order = 0;
  if (refinement.learn_surfaces<2>()) {
    model.backdrop.clear();
    refinement.learn_surfaces<2>();
    const bool may_go_on = most_angular_order(sightings[0].crop->pixels.view().format.width) >= 4;
    order = may_go_on && refinement.learn_surfaces<4>() ? 4 : 2;
  }
  for (int round = 0; round < 2; ++round) {
    if (order == 0) refinement.learn_surfaces<0>();
    if (order == 2) refinement.learn_surfaces<2>();
    if (order == 4) refinement.learn_surfaces<4>();
    refinement.learn_backdrop();
    if (model.backdrop.empty()) return;
  }
  refinement.track();
}

}  // namespace beadloop::kernels
