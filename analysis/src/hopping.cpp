#include "hopping.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "analysis/known_values.hpp"

namespace beadloop {
namespace {

// Two levels must gain this much log likelihood over one, and lie so many standard deviations apart. Thermal
// motion that is merely skewed gives less.
constexpr double kMinGain = 30;
constexpr double kMinSeparation = 2;
// Shorter visits are spikes, the steps of a staircase, or the rises and falls of slow thermal motion.
constexpr double kMinDwellFrames = 3;
constexpr double kMinDwellRelaxations = 4;
constexpr std::size_t kMinDwells = 7;
// Levels that have not parted after so many rounds never do.
constexpr int kFirstRounds = 8;
constexpr int kMaxRounds = 60;
constexpr double kSettledGain = 0.01;

/// Each height is a share of the last, plus its state's push, a drift and noise. Baum and Welch's method fits
/// that.
class HiddenMarkov {
 public:
  /// The heights must outlive it.
  explicit HiddenMarkov(std::span<const double> z_um)
      : z_um_(z_um), mean_um_(mean_of_known(z_um)), ups_(z_um.size(), 0.5) {
    regress();
    one_level_ = -0.5 * pairs_ * (std::log(variance_) + 1);
    for (std::size_t i = 0; i < ups_.size(); ++i) ups_[i] = z_um[i] > mean_um_ ? 1 : 0;
    regress();
  }

  /// Returns the gain in log likelihood over one level, before this round.
  double improve() {
    const double log_likelihood = filter();
    smooth();
    regress();
    return log_likelihood - one_level_;
  }

  [[nodiscard]] double memory() const { return std::clamp(terms_(kMemory), 0.01, 0.999); }
  /// In standard deviations of the motion at one level.
  [[nodiscard]] double separation() const {
    return terms_(kPush) * std::sqrt((1 + memory()) / (1 - memory()) / variance_);
  }
  /// The chance of the upper level in each frame.
  [[nodiscard]] const std::vector<double>& ups() const { return ups_; }

  // It starts from dwells of twenty frames.
  double up = 0.05;
  double down = 0.05;

 private:
  enum : std::uint8_t { kLevel, kDrift, kMemory, kPush };

  [[nodiscard]] Eigen::Vector4d causes(std::size_t i, double chance_up) const {
    return {1, static_cast<double>(i) / static_cast<double>(ups_.size()), z_um_[i - 1] - mean_um_, chance_up};
  }
  [[nodiscard]] double predicted(double chance_up) const {
    return chance_up * (1 - down) + (1 - chance_up) * up;
  }

  /// Leaves each frame's chance as the frames up to it give it, and returns the log likelihood.
  double filter() {
    double log_likelihood = -0.5 * pairs_ * std::log(variance_);
    ups_[0] = up / (up + down);
    for (std::size_t i = 1; i < ups_.size(); ++i) {
      const double prior = ups_[i] = predicted(ups_[i - 1]);
      const double residual = z_um_[i] - mean_um_ - terms_.dot(causes(i, 0));
      if (std::isnan(residual)) continue;
      const std::array costs{residual * residual / (2 * variance_),
                             std::pow(residual - terms_(kPush), 2) / (2 * variance_)};
      const double odds = std::exp(-std::abs(costs[1] - costs[0]));
      const double high = prior * (costs[1] < costs[0] ? 1 : odds);
      const double both = high + (1 - prior) * (costs[1] < costs[0] ? odds : 1);
      ups_[i] = high / both;
      log_likelihood += std::log(both) - std::min(costs[0], costs[1]);
    }
    return log_likelihood;
  }

  /// Adds what the later frames tell, and counts the hops.
  void smooth() {
    // Half a hop each way keeps the chances above 0.
    double rises = 0.5;
    double falls = 0.5;
    double frames_up = 1;
    for (std::size_t i = ups_.size() - 1; i-- > 0;) {
      const double prior = predicted(ups_[i]);
      const double rise = (1 - ups_[i]) * up * ups_[i + 1] / prior;
      const double fall = ups_[i] * down * (1 - ups_[i + 1]) / (1 - prior);
      frames_up += ups_[i] = std::clamp(ups_[i + 1] - rise + fall, 0.0, 1.0);
      rises += rise;
      falls += fall;
    }
    up = rises / (static_cast<double>(ups_.size()) + 1 - frames_up);
    down = falls / frames_up;
  }

  void regress() {
    Eigen::Matrix4d normal = Eigen::Matrix4d::Zero();
    Eigen::Vector4d right = Eigen::Vector4d::Zero();
    double squares = 0;
    for (std::size_t i = 1; i < ups_.size(); ++i) {
      if (std::isnan(z_um_[i] + z_um_[i - 1])) continue;
      const Eigen::Vector4d cause = causes(i, ups_[i]);
      normal.noalias() += cause * cause.transpose();
      normal(kPush, kPush) += ups_[i] * (1 - ups_[i]);
      right += cause * (z_um_[i] - mean_um_);
      squares += std::pow(z_um_[i] - mean_um_, 2);
    }
    pairs_ = normal(kLevel, kLevel);
    terms_ = normal.ldlt().solve(right);
    variance_ = (squares - terms_.dot(right)) / pairs_;
  }

  std::span<const double> z_um_;
  double mean_um_;
  std::vector<double> ups_;
  Eigen::Vector4d terms_;
  double variance_ = 0;
  double pairs_ = 0;
  double one_level_ = 0;
};

}  // namespace

std::optional<TwoStates> fit_two_states(std::span<const double> z_um) {
  HiddenMarkov model(z_um);
  double gain = model.improve();
  for (int round = 1; round < kMaxRounds && (round < kFirstRounds || gain > kMinGain); ++round) {
    const double before = std::exchange(gain, model.improve());
    if (!(gain - before > kSettledGain)) break;
  }
  const double relaxation = -1 / std::log(model.memory());
  const bool stays =
      1 / std::max(model.up, model.down) > std::max(kMinDwellFrames, kMinDwellRelaxations * relaxation);
  if (!(gain > kMinGain && model.separation() > kMinSeparation && stays)) return std::nullopt;
  TwoStates states{{{}}, model.up, model.down, relaxation};
  for (std::size_t i = 0; i < z_um.size(); ++i) {
    if (i > 0 && (model.ups()[i] > 0.5) != (model.ups()[i - 1] > 0.5)) states.dwells.push_back({i});
    states.dwells.back().end = i + 1;
  }
  return states.dwells.size() < kMinDwells ? std::nullopt : std::optional(states);
}

}  // namespace beadloop
