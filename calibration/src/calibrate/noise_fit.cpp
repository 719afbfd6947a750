#include "calibrate/noise_fit.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace beadloop::calibrating {

// Differences across a small square cancel what the model misses smoothly, and leave the noise.
void NoiseFit::add(int roi_px, std::span<const float> models, std::span<const float> residuals,
                   std::span<const float> weights) {
  double sum = 0;
  double count = 1e-30;
  for (std::size_t i = 0; i < models.size(); ++i) {
    if (weights[i] == 0) continue;
    sum += models[i];
    ++count;
  }
  const double bins_per_count = 0.5 * kBins / (std::abs(sum / count) + 1e-30);
  const int lag = std::min(lag_, roi_px / 4);
  for (int y = 0; y + lag < roi_px; ++y) {
    for (int x = 0; x + lag < roi_px; ++x) {
      const int a = y * roi_px + x;
      const int b = a + lag * roi_px;
      const double weight = std::min({weights[a], weights[a + lag], weights[b], weights[b + lag]});
      if (weight == 0) continue;
      const double difference = 0.5 * (residuals[a] - residuals[a + lag] - residuals[b] + residuals[b + lag]);
      const double intensity = 0.25 * (models[a] + models[a + lag] + models[b] + models[b + lag]);
      Sums& bin = bins_[static_cast<int>(std::clamp(intensity * bins_per_count, 0.0, kBins - 1.0))];
      bin.count += weight;
      bin.intensity += weight * intensity;
      bin.variance += weight * difference * difference;
    }
  }
}

// Fits variance = gain * (intensity + offset) as a straight line.
void NoiseFit::apply(BeadModel& model, float darkest) const {
  Eigen::Matrix2d normal = Eigen::Matrix2d::Zero();
  Eigen::Vector2d right = Eigen::Vector2d::Zero();
  Sums all{.count = 1e-30};
  for (const Sums& bin : bins_) {
    all = {all.count + bin.count, all.intensity + bin.intensity, all.variance + bin.variance};
    if (bin.count < 50 || bin.variance <= 0) continue;
    const double variance = bin.variance / bin.count;
    const Eigen::Vector2d row(bin.intensity / bin.count, 1);
    normal += bin.count / (variance * variance) * row * row.transpose();
    right += bin.count / variance * row;
  }
  const Eigen::Vector2d line = normal.ldlt().solve(right);

  // The offset's limits keep every weight positive and finite, and float arithmetic precise.
  const float brightest = std::ranges::max(model.intensity);
  const double level = all.count >= 1 ? all.intensity / all.count : model.level();
  const double scale = std::max<double>(std::abs(level), brightest - darkest);
  const double lowest = 0.1 * std::max(level - darkest, 1e-3 * scale) - darkest;
  const double highest = std::max(lowest, 10 * scale);
  const double offset = line(0) > 0 ? std::clamp(line(1) / line(0), lowest, highest) : highest;
  model.noise_offset = static_cast<float>(offset);
  // Images without noise would make the rounding in the kernels' tables look like a fault.
  model.noise_gain =
      static_cast<float>(std::max(all.variance / all.count, 1e-8 * scale * scale) / (level + offset));
}

}  // namespace beadloop::calibrating
