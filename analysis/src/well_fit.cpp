#include "well_fit.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <utility>

namespace beadloop {

std::vector<double> blurred_covariance(double relaxation, double exposure, std::size_t lags) {
  const double a = std::max(exposure / relaxation, 1e-4);
  std::vector<double> covariance(lags);
  covariance[0] = 2 * (a + std::expm1(-a)) / (a * a);
  const double decay = std::exp(-1 / relaxation);
  double value = std::pow(std::expm1(-a) / a, 2) * std::exp(a - 1 / relaxation);
  for (std::size_t lag = 1; lag < lags && value > 1e-30; ++lag)
    covariance[lag] = std::exchange(value, value * decay);
  return covariance;
}

WellFit::WellFit(const Measures& measures, double exposure) : m_(&measures), exposure_(exposure) {
  std::vector<double> white(m_->lags);
  white[0] = 1;
  white_ = array_of(m_->expected(white));
}

WellFit::Solution WellFit::solve(double noise) const {
  const Solution given = best(noise, false);
  const Solution free = best(noise, true);
  return given.cost - free.cost > kEvidence ? free : given;
}

Eigen::ArrayXd WellFit::shape(double relaxation) const {
  return array_of(m_->expected(blurred_covariance(relaxation, exposure_, m_->lags)));
}

// Reweighted least squares finds the variances for one relaxation time.
WellFit::Solution WellFit::at(double relaxation, double noise, bool free_noise) const {
  const Eigen::ArrayXd f = shape(relaxation);
  const double plain = (m_->weights * m_->values / f).sum() / m_->weights.sum();
  Solution well{relaxation, plain, noise, free_noise};
  for (int round = 0; round < 12; ++round) {
    well.model = (well.variance * f + well.noise * white_).max(well.variance * f / 2);
    const Eigen::ArrayXd w = m_->weights / well.model.square();
    const double ff = (w * f * f).sum();
    const double fh = (w * f * white_).sum();
    const double fy = (w * f * m_->values).sum();
    const double alone = (w * white_ * white_).sum() - fh * fh / ff;
    const double evidence = (w * white_ * m_->values).sum() - fh * fy / ff;
    const double play = std::pow(m_->leakage * well.variance, 2);
    well.noise = free_noise && alone > 0 ? std::max(evidence / alone, -std::sqrt(play))
                                         : (noise + play * evidence) / (1 + play * alone);
    well.variance = std::max((fy - well.noise * fh) / ff, 1e-6 * plain);
  }
  well.cost = (m_->weights * (m_->values / well.model + well.model.log())).sum();
  if (!free_noise && m_->leakage > 0)
    well.cost += std::pow((well.noise - noise) / (m_->leakage * well.variance), 2) / 2;
  return well;
}

WellFit::Solution WellFit::best(double noise, bool free_noise) const {
  const auto cost = [&](double log_relaxation) {
    return at(std::exp(log_relaxation), noise, free_noise).cost;
  };
  std::pair<double, double> coarse{INFINITY, 0};
  for (int step = -3; std::exp(step) < 8.0 * static_cast<double>(m_->lags); ++step)
    coarse = std::min(coarse, {cost(step), step});
  return at(
      std::exp(boost::math::tools::brent_find_minima(cost, coarse.second - 1, coarse.second + 1, 16).first),
      noise, free_noise);
}

// From Fisher's information, for the logarithms of the variance and the relaxation time, and for the noise.
double WellFit::relative_error(const Solution& well) const {
  constexpr double kStep = 0.01;
  const Eigen::ArrayXd f = shape(well.relaxation);
  const Eigen::ArrayXd scale =
      well.variance * m_->weights.sqrt() / (well.variance * f + std::max(well.noise, 0.0) * white_);
  const std::array<Eigen::ArrayXd, 3> slopes{
      scale * f, scale * (shape(well.relaxation * (1 + kStep)) - f) / kStep, scale * white_};
  Eigen::Matrix3d information = Eigen::Matrix3d::Identity();
  const int unknowns = well.noise_is_free || m_->leakage > 0 ? 3 : 2;
  for (int i = 0; i < unknowns; ++i) {
    for (int j = 0; j < unknowns; ++j) information(i, j) = (slopes[i] * slopes[j]).sum();
  }
  if (!well.noise_is_free && m_->leakage > 0) information(2, 2) += 1 / (m_->leakage * m_->leakage);
  return std::sqrt(information.inverse()(0, 0));
}

}  // namespace beadloop
