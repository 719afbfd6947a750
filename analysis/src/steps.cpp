#include "analysis/steps.hpp"

#include <cmath>

#include "change_points.hpp"
#include "core/median.hpp"
#include "hopping.hpp"
#include "sound_part.hpp"

namespace beadloop {
namespace {

// Means of twice as many frames still scatter by more than their share while the variance grows by this
// factor.
constexpr double kStillCorrelated = 1.25;
// If they still do when too few are left, those means span about a relaxation time, and show a third of it.
constexpr double kUnsettledFactor = 3;
// So many means give a median that is good to about 15%.
constexpr std::size_t kLeastMeans = 64;
// A step must lower chi2 by this much times the logarithm of the frames. That is three times Schwarz's
// criterion, since the noise is known only roughly.
constexpr double kStepPenalty = 6;

/// The variance of a mean of many frames, times their number. Medians keep the steps out of it.
double long_run_variance(std::span<const double> z_um) {
  double variance = 0;
  for (std::size_t frames = 1; frames == 1 || frames * kLeastMeans <= z_um.size(); frames *= 2) {
    std::vector<double> changes;
    for (std::size_t i = frames; i + frames <= z_um.size(); i += frames) {
      const double change =
          mean_of_known(z_um.subspan(i, frames)) - mean_of_known(z_um.subspan(i - frames, frames));
      if (!std::isnan(change)) changes.push_back(std::abs(change));
    }
    const double own =
        std::pow(kSigmaPerMedian * median(std::move(changes)), 2) / 2 * static_cast<double>(frames);
    if (own < kStillCorrelated * variance) return std::max(own, variance);
    variance = own;
  }
  return kUnsettledFactor * variance;
}

std::vector<Dwell> dwells_between_changes(std::span<const double> z_um, double variance) {
  const double mean_um = mean_of_known(z_um);
  std::vector<std::pair<double, double>> totals(1);
  for (const double um : z_um) {
    const auto [count, sum] = totals.back();
    totals.push_back(std::isnan(um) ? totals.back() : std::pair(count + 1, sum + um - mean_um));
  }
  // The sum of the squares is the same however it is cut.
  const std::vector<std::size_t> cuts = change_points(
      z_um.size(), kStepPenalty * std::log(z_um.size()), [&](std::size_t first, std::size_t end) {
        const double sum = totals[end].second - totals[first].second;
        return -sum * sum / (std::max(totals[end].first - totals[first].first, 1.0) * variance);
      });
  std::vector<Dwell> dwells;
  for (std::size_t i = 1; i < cuts.size(); ++i) dwells.push_back({cuts[i - 1], cuts[i]});
  return dwells;
}

/// The frames at its ends are on the way to it or from it. Its level is NaN if that leaves none.
Estimate level_of(const Dwell& dwell, std::span<const double> z_um, double variance, std::size_t settling) {
  if (dwell.end - dwell.first <= settling + 1) return {};
  const auto settled = z_um.subspan(dwell.first + settling, dwell.end - dwell.first - settling - 1);
  return {mean_of_known(settled), std::sqrt(variance / static_cast<double>(count_known(settled)))};
}

/// From each dwell against the mean of the two beside it, which takes out drift.
Estimate step_between(std::span<const Dwell> dwells) {
  std::vector<Estimate> steps;
  double weights = 0;
  double sum = 0;
  for (std::size_t i = 1; i + 1 < dwells.size(); i += 2) {
    const Estimate& before = dwells[i - 1].level_um;
    const Estimate& after = dwells[i + 1].level_um;
    const Estimate step{std::abs(dwells[i].level_um.value - (before.value + after.value) / 2),
                        std::hypot(dwells[i].level_um.sigma, before.sigma / 2, after.sigma / 2)};
    if (std::isnan(step.value)) continue;
    steps.push_back(step);
    weights += 1 / (step.sigma * step.sigma);
    sum += step.value / (step.sigma * step.sigma);
  }
  double chi2 = 0;
  for (const Estimate& step : steps) chi2 += std::pow((step.value - sum / weights) / step.sigma, 2);
  // Each outer dwell serves two steps, which takes a third from their worth.
  return {sum / weights, std::sqrt(4.0 / 3 * chi2 / (static_cast<double>(steps.size()) - 1) / weights)};
}

}  // namespace

Steps find_steps(std::span<const double> z_um, double period_s) {
  const double variance = count_known(z_um) < kLeastFrames ? 0 : long_run_variance(z_um);
  if (!(variance > 0)) return {};
  const std::optional<TwoStates> states = fit_two_states(z_um);
  Steps steps{states ? states->dwells : dwells_between_changes(z_um, variance)};
  // After so many relaxation times, 2% of a step are left.
  constexpr double kSettlingRelaxations = 4;
  const auto settling =
      static_cast<std::size_t>(states ? std::ceil(kSettlingRelaxations * states->relaxation) : 1);
  for (Dwell& dwell : steps.dwells) dwell.level_um = level_of(dwell, z_um, variance, settling);
  if (!states) return steps;
  // The chances are for a whole frame, in which it may also hop there and back.
  const double per_s = -std::log1p(-states->up - states->down) / (states->up + states->down) / period_s;
  const std::size_t hops = steps.dwells.size() - 1;
  const auto rate = [&](double chance) {
    return Estimate{chance * per_s, chance * per_s * std::sqrt(2 / static_cast<double>(hops))};
  };
  steps.hopping = {step_between(steps.dwells), rate(states->up), rate(states->down), hops};
  return steps;
}

Hopping joined(std::span<const Hopping> pieces) {
  Hopping all;
  for (const Hopping& piece : pieces) all.hops += piece.hops;
  for (const auto member : {&Hopping::step_um, &Hopping::up_per_s, &Hopping::down_per_s})
    all.*member = mean_of(pieces, member, &Hopping::hops);
  return all;
}

}  // namespace beadloop
