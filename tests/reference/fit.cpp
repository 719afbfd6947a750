#include "reference/fit.hpp"

#include <Eigen/Core>
#include <Eigen/LU>
#include <numeric>

#include "reference/surface.hpp"

namespace beadloop::reference {
namespace {

using Unknowns = Eigen::Matrix<double, 7, 1>;
using Square = Eigen::Matrix<double, 7, 7>;
constexpr int kBlockPx = 4;

double gain_at(const Calibration& calibration, int bead, int x, int y) {
  const int side = image_side(calibration.roi_px);
  const std::int64_t column = x - std::lround(calibration.beads[bead].x_px) + side / 2;
  const std::int64_t row = y - std::lround(calibration.beads[bead].y_px) + side / 2;
  const std::vector<float>& gains = calibration.models[bead].gains;
  return gains.empty() || std::min(column, row) < 0 || std::max(column, row) >= side
             ? 1
             : gains[row * side + column];
}

/// The sum over each block and the eight around it, with these weights along each axis.
Eigen::ArrayXXd around(const Eigen::ArrayXXd& blocks, const Eigen::Array3d& weights) {
  Eigen::ArrayXXd sums = 0 * blocks;
  for (int y = 0; y < blocks.cols(); ++y) {
    for (int x = 0; x < blocks.rows(); ++x) {
      for (int i = 0; i < 9; ++i) {
        const int u = x + i % 3 - 1;
        const int v = y + i / 3 - 1;
        if (std::min(u, v) >= 0 && std::max(u, v) < blocks.rows())
          sums(x, y) += weights(i % 3) * weights(i / 3) * blocks(u, v);
      }
    }
  }
  return sums;
}

/// From each pixel's squared residual and the energy of its rings, both over P.
Eigen::ArrayXXd block_weights(const Eigen::ArrayXXd& squares, const Eigen::ArrayXXd& energies,
                              double variance, double systematic) {
  const auto roi = static_cast<int>(squares.rows());
  const int blocks = (roi + kBlockPx - 1) / kBlockPx;
  Eigen::ArrayXXd chi2(blocks, blocks);
  Eigen::ArrayXXd energy(blocks, blocks);
  for (int y = 0; y < roi; y += kBlockPx) {
    for (int x = 0; x < roi; x += kBlockPx) {
      const auto of = [&](const Eigen::ArrayXXd& all) {
        return all.block(x, y, std::min(kBlockPx, roi - x), std::min(kBlockPx, roi - y));
      };
      chi2(x / kBlockPx, y / kBlockPx) = of(squares).sum() - of(squares).maxCoeff();
      energy(x / kBlockPx, y / kBlockPx) = of(energies).sum();
    }
  }
  const Eigen::ArrayXXd expected =
      11.45 * variance + 2 * systematic / energies.mean() * around(energy, {1.0 / 3, 1.0 / 3, 1.0 / 3});
  const Eigen::ArrayXXd weights = 1 / (1 + 2.5 * (around(chi2 / expected - 1, {0.2, 0.6, 0.2}) - 0.4).max(0));
  return (1 - weights).square().sum() > 1 + 0.004 * blocks * blocks ? weights : 0 * weights + 1;
}

}  // namespace

Position fit(const ImageView& image, const Calibration& calibration, int bead, const Position& start,
             Weights weights) {
  const BeadModel& model = calibration.models[bead];
  const SplineGrid& grid = calibration.grid;
  const std::vector<float> pixels = to_floats(image);
  const int roi = calibration.roi_px;
  const int left = static_cast<int>(std::lround(start.x_px - (roi - 1) / 2.0));
  const int top = static_cast<int>(std::lround(start.y_px - (roi - 1) / 2.0));
  const double level = std::reduce(model.intensity.begin(), model.intensity.end(), 0.0) /
                       static_cast<double>(model.intensity.size());
  const double contrast = level + model.noise_offset;

  // x, y, z, offset, light, and the light's slopes.
  Unknowns p{start.x_px, start.y_px, start.z_um, -model.noise_offset, 1, 0, 0};
  const int blocks = (roi + kBlockPx - 1) / kBlockPx;
  Eigen::ArrayXXd trust = Eigen::ArrayXXd::Ones(blocks, blocks);
  Square covariance;
  // The first rounds find the light, which the start does not give.
  constexpr int kPlainRounds = 2;
  for (int round = 0; round < (weights == Weights::robust ? 8 : 4); ++round) {
    const auto height = std::lround((p(2) - grid.z_min_um) / grid.z_step_um());
    const double systematic =
        std::max<double>(model.residual[height] - model.noise_gain, 0) * contrast * p(4) * p(4);
    const double noise = model.noise_gain * (p(3) + p(4) * contrast + model.noise_offset);
    const double variance = noise + 1.5 * systematic;
    Eigen::ArrayXXd rings(roi, roi);
    Eigen::ArrayXXd squares(roi, roi);
    const auto drawn = [&](int x, int y, double dx, double dy, double dz) {
      const double u = left + x - p(0) - dx;
      const double v = top + y - p(1) - dy;
      return model.image.empty() ? intensity(grid, model, u, v, p(2) + dz) - level
                                 : learnt_image(grid, model.image, roi, u, v, p(2) + dz);
    };
    for (int i = 0; i < roi * roi; ++i) rings(i) = drawn(i % roi, i / roi, 0, 0, 0);
    const double leeway = 0.05 * rings.abs().maxCoeff() * p(4);

    Square normal = Square::Zero();
    Unknowns right = Unknowns::Zero();
    double chi2 = 0;
    double total_weight = 0;
    for (int y = 0; y < roi; ++y) {
      for (int x = 0; x < roi; ++x) {
        constexpr double kStep = 1e-5;
        const double here = rings(x, y) + contrast;
        const double u = left + x - start.x_px;
        const double v = top + y - start.y_px;
        const double light = p(4) + p(5) * u + p(6) * v;
        Unknowns slopes{drawn(x, y, kStep, 0, 0) - rings(x, y),
                        drawn(x, y, 0, kStep, 0) - rings(x, y),
                        drawn(x, y, 0, 0, kStep) - rings(x, y),
                        1,
                        here,
                        u * here,
                        v * here};
        slopes.head<3>() *= p(4) / kStep;
        const double pixel = pixels[(top + y) * image.format.width + left + x];
        const double residual = pixel - p(3) - gain_at(calibration, bead, left + x, top + y) * light * here;
        squares(x, y) = residual * residual * contrast / here;
        const double weight = trust(x / kBlockPx, y / kBlockPx);
        const bool outlier = squares(x, y) > 30 * variance / weight + leeway * leeway;
        if (pixel >= image.format.full_scale ||
            (weights == Weights::robust && round >= kPlainRounds && outlier))
          continue;
        normal += weight * contrast / here * slopes * slopes.transpose();
        right += weight * contrast / here * slopes * residual;
        chi2 += weight * squares(x, y);
        total_weight += weight;
      }
    }
    const Square inverse = normal.inverse();
    p += inverse * right;
    const double measured = chi2 / (total_weight * (1 - 7.0 / (roi * roi)));
    covariance =
        inverse * (trust.minCoeff() < 1 ? std::min(measured, 1.15 * (noise + systematic)) : measured);
    if (weights == Weights::robust && round + 1 >= kPlainRounds) {
      const Eigen::ArrayXXd energies = p(4) * p(4) * (rings - rings.mean()).square() / (1 + rings / contrast);
      trust = block_weights(squares, energies, variance, systematic);
    }
  }
  const Eigen::Vector3f sigma = covariance.diagonal().head<3>().cwiseSqrt().cast<float>();
  return {p(0), p(1), p(2), sigma(0), sigma(1), sigma(2), kUnknown, status::kValid};
}

}  // namespace beadloop::reference
