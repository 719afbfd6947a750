#include "analysis/force_laws.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <functional>
#include <unsupported/Eigen/LevenbergMarquardt>

namespace beadloop {
namespace {

using Eigen::VectorXd;

// A second exponential must lower chi2 by this much, which chance does once in a thousand fits.
constexpr double kSecondTermChi2 = 14;
// A parameter with a larger relative error has not been found.
constexpr double kMaxParameterError = 1;

/// The residual of each point over its error, as Eigen's solver asks for it.
struct Residuals : Eigen::DenseFunctor<double> {
  using Residual = std::function<double(const VectorXd& parameters, const ForcePoint& point)>;

  int operator()(const VectorXd& parameters, VectorXd& values) const {
    for (Eigen::Index i = 0; i < values.size(); ++i) values(i) = of(parameters, points[i]);
    return 0;
  }
  int df(const VectorXd& parameters, Eigen::MatrixXd& slopes) const {
    constexpr double kStep = 1e-6;
    for (Eigen::Index k = 0; k < parameters.size(); ++k) {
      const VectorXd step = kStep * VectorXd::Unit(parameters.size(), k);
      for (Eigen::Index i = 0; i < slopes.rows(); ++i)
        slopes(i, k) = (of(parameters + step, points[i]) - of(parameters - step, points[i])) / (2 * kStep);
    }
    return 0;
  }

  std::span<const ForcePoint> points;
  Residual of;
};

struct LeastSquares {
  LeastSquares(std::span<const ForcePoint> points, VectorXd start, const Residuals::Residual& residual)
      : parameters(std::move(start)) {
    Residuals problem{
        {static_cast<int>(parameters.size()), static_cast<int>(points.size())}, points, residual};
    Eigen::LevenbergMarquardt<Residuals>(problem).minimize(parameters);
    VectorXd residuals(points.size());
    Eigen::MatrixXd slopes(points.size(), parameters.size());
    problem(parameters, residuals);
    problem.df(parameters, slopes);
    chi2 = residuals.squaredNorm();
    misfit = std::sqrt(chi2 / static_cast<double>(residuals.size() - parameters.size()));
    sigmas = std::max(misfit, 1.0) * (slopes.transpose() * slopes).inverse().diagonal().cwiseSqrt();
  }

  /// Of a parameter that is fitted as its logarithm.
  [[nodiscard]] Estimate exp_of(Eigen::Index k) const {
    return {std::exp(parameters(k)), std::exp(parameters(k)) * sigmas(k)};
  }

  VectorXd parameters;
  VectorXd sigmas;
  double chi2;
  double misfit;
};

/// Nothing unless they lie at so many places.
std::vector<ForcePoint> usable(std::span<const ForcePoint> points, double most_pn, std::size_t places) {
  std::vector<ForcePoint> kept;
  std::ranges::copy_if(points, std::back_inserter(kept), [&](const ForcePoint& p) {
    return std::isfinite(p.at.value) && p.force_pn.value > 0 && p.force_pn.value <= most_pn &&
           p.force_pn.sigma > 0;
  });
  std::ranges::sort(kept, {}, [](const ForcePoint& p) { return p.at.value; });
  std::size_t found = kept.empty() ? 0 : 1;
  for (std::size_t i = 1; i < kept.size(); ++i) found += kept[i].at.value != kept[i - 1].at.value ? 1 : 0;
  return found >= places ? kept : std::vector<ForcePoint>();
}

/// The share of its contour to which a chain extends under a force, in kT over the persistence length.
double share_extended(double force) {
  // What remains of the contour starts too small, from where Newton's steps cannot overshoot.
  double rest = 0.5 / std::sqrt(force + 0.25);
  constexpr int kSteps = 12;
  for (int i = 0; i < kSteps; ++i)
    rest += (0.25 / (rest * rest) + 0.75 - rest - force) / (0.5 / (rest * rest * rest) + 1);
  return 1 - rest;
}

}  // namespace

double MagnetLaw::force_pn(double position) const {
  double sum = 0;
  for (const Term& term : terms) sum += term.force_pn.value * std::exp(-position / term.decay.value);
  return sum;
}

std::optional<MagnetLaw> fit_magnet_law(std::span<const ForcePoint> points) {
  // The parameters are the logarithm of each term's force, and the inverse of its decay.
  const auto residual = [](const VectorXd& p, const ForcePoint& point) {
    double force_pn = 0;
    for (Eigen::Index k = 0; k < p.size(); k += 2) force_pn += std::exp(p(k) - p(k + 1) * point.at.value);
    return std::log(force_pn / point.force_pn.value) * point.force_pn.value / point.force_pn.sigma;
  };
  const std::vector<ForcePoint> known = usable(points, INFINITY, 3);
  if (known.empty()) return std::nullopt;
  const ForcePoint& first = known.front();
  const double rate =
      std::log(first.force_pn.value / known.back().force_pn.value) / (known.back().at.value - first.at.value);
  LeastSquares fit(known, Eigen::Vector2d(std::log(first.force_pn.value) + rate * first.at.value, rate),
                   residual);
  if (!usable(points, INFINITY, 6).empty()) {
    const double half = std::log(first.force_pn.value / 2);
    LeastSquares two(
        known,
        Eigen::Vector4d(half + 2 * rate * first.at.value, 2 * rate, half + rate * first.at.value, rate / 2),
        residual);
    if (fit.chi2 - two.chi2 > kSecondTermChi2 * std::max(two.misfit * two.misfit, 1.0) &&
        two.sigmas.allFinite())
      fit = std::move(two);
  }
  MagnetLaw law{.misfit = fit.misfit};
  for (Eigen::Index k = 0; k < fit.parameters.size(); k += 2) {
    const double decay = 1 / fit.parameters(k + 1);
    law.terms.push_back({fit.exp_of(k), {decay, fit.sigmas(k + 1) * decay * decay}});
  }
  return law;
}

double WormLikeChain::extension_um(double force_pn) const {
  return contour_um.value * share_extended(force_pn * persistence_um.value / kt_pn_um);
}

std::optional<WormLikeChain> fit_worm_like_chain(std::span<const ForcePoint> points, double temperature_k) {
  const std::vector<ForcePoint> known = usable(points, kMaxEntropicPn, 3);
  if (known.empty() || known.front().at.value <= 0) return std::nullopt;
  // It starts from DNA.
  WormLikeChain chain{{1.05 * known.back().at.value}, {0.05}, kUnknown, kBoltzmannPnUmPerK * temperature_k};
  // The error of a force counts as one of the extension by the chain's slope. That slope is kept from the
  // round before, since a fit that could widen its own errors would be biased.
  constexpr int kRounds = 3;
  for (int round = 0; round < kRounds; ++round) {
    const LeastSquares fit(
        known, Eigen::Vector2d(std::log(chain.contour_um.value), std::log(chain.persistence_um.value)),
        [&](const VectorXd& p, const ForcePoint& point) {
          const WormLikeChain trial{{std::exp(p(0))}, {std::exp(p(1))}, kUnknown, chain.kt_pn_um};
          const auto [force_pn, sigma_pn] = point.force_pn;
          const double from_force_um = chain.extension_um(force_pn + sigma_pn / 2) -
                                       chain.extension_um(force_pn - std::min(sigma_pn, force_pn) / 2);
          return (trial.extension_um(force_pn) - point.at.value) /
                 std::hypot(std::fmax(point.at.sigma, 0), from_force_um);
        });
    if (!(fit.sigmas.maxCoeff() < kMaxParameterError) || !fit.sigmas.allFinite()) return std::nullopt;
    chain = {fit.exp_of(0), fit.exp_of(1), fit.misfit, chain.kt_pn_um};
  }
  return chain;
}

}  // namespace beadloop
