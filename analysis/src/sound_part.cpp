#include "sound_part.hpp"

#include <Eigen/Core>
#include <array>
#include <cmath>
#include <utility>

#include "change_points.hpp"
#include "core/median.hpp"

namespace beadloop {
namespace {

// A step from one frame to the next is wild at so many standard deviations, which noise reaches once in
// 10^11.
constexpr double kWildSigmas = 7;
// A value that stays away for longer is at a new level.
constexpr std::size_t kMaxExcursionFrames = 64;
// Changes are placed to within a block, which is then left out on either side.
constexpr std::size_t kBlockFrames = 16;
// Twice the log likelihood that a change must gain. Steady motion gives up to about 40 in a million frames.
constexpr double kChangePenalty = 60;
// A part must last for so many relaxation times to show its variance.
constexpr double kMinRelaxations = 20;
// The liveliest of the parts with this share of the frames is taken to be the tethered motion. One with less
// than the second share of its variance is stuck, or is a filler for a lost bead.
constexpr double kMinLivelyShare = 0.1;
constexpr double kStuckShare = 0.02;
// Two parts are alike if their variances differ by less than this share and so many standard errors.
constexpr double kAlikeShare = 0.1;
constexpr double kAlikeSigmas = 4;
// Parts that are alike must hold this share of the frames in which it moves.
constexpr double kMinSteadyShare = 0.8;
// Rounding makes about this of a constant.
constexpr double kLeastVariance = 1e-12;

/// Of the step between two frames, where the values move most.
double largest_step_scatter(std::span<const double> values) {
  constexpr std::size_t kSteps = 128;
  std::vector<double> steps;
  double largest = 0;
  double last = kUnknown;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    if (!std::isnan(last)) steps.push_back(std::abs(value - last));
    last = value;
    if (steps.size() == kSteps) largest = std::max(largest, median(std::exchange(steps, {})));
  }
  return largest > 0 ? kSigmaPerMedian * largest : INFINITY;
}

/// Returns how many values have leapt further than diffusion could take them.
std::size_t blank_excursions(std::span<double> values) {
  const double limit = kWildSigmas * largest_step_scatter(values);
  std::size_t blanked = 0;
  std::size_t last = values.size();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) continue;
    if (last < i && i - last <= kMaxExcursionFrames &&
        std::abs(values[i] - values[last]) > limit * std::sqrt(i - last)) {
      values[i] = kUnknown;
      ++blanked;
    } else {
      last = i;
    }
  }
  return blanked;
}

/// The most usual distance between two values that follow each other.
std::size_t usual_lag(std::span<const double> values) {
  std::array<std::size_t, kBlockFrames> counts{};
  for (std::size_t i = 0, lag = 1; i < values.size(); ++i, ++lag) {
    if (std::isnan(values[i])) continue;
    if (lag < counts.size()) ++counts[lag];
    lag = 0;
  }
  return std::max<std::size_t>(std::ranges::max_element(counts) - counts.begin(), 1);
}

/// A run of frames, described as a straight line plus a process that remembers its last value.
struct Part {
  std::size_t first = 0;
  std::size_t end = 0;
  double pairs = 0;
  /// At frame 0, and for each frame.
  double level = 0;
  double slope = 0;
  double variance = 0;
  /// The correlation between the two values of a pair, and the variance that it leaves.
  double memory = 0;
  double innovation = 0;

  [[nodiscard]] double line_at(std::size_t frame) const { return level + slope * static_cast<double>(frame); }
};

/// Gives the Part between any two blocks at once.
class Autoregression {
 public:
  Autoregression(std::span<const double> values, std::size_t lag)
      : size_(values.size()),
        origin_(*std::ranges::find_if(values, [](double value) { return !std::isnan(value); })) {
    totals_.emplace_back(Eigen::Matrix4d::Zero());
    for (std::size_t i = 0; i < size_; ++i) {
      if (i % kBlockFrames == 0) totals_.push_back(totals_.back());
      if (i < lag || std::isnan(values[i] + values[i - lag])) continue;
      const Eigen::Vector4d terms(1, static_cast<double>(i), values[i - lag] - origin_, values[i] - origin_);
      totals_.back().noalias() += terms * terms.transpose();
    }
  }

  [[nodiscard]] std::size_t blocks() const { return totals_.size() - 1; }

  [[nodiscard]] Part between(std::size_t first, std::size_t end) const {
    Eigen::Matrix4d sums = totals_[end] - totals_[first];
    Part part{first * kBlockFrames, std::min(end * kBlockFrames, size_), sums(0, 0)};
    // A line and a memory explain fewer pairs too well.
    constexpr double kLeastPairs = 8;
    if (part.pairs < kLeastPairs) return part;
    const auto explain_by = [&](int term) {
      const Eigen::Vector4d shares = sums.col(term) / (sums(term, term) + kLeastVariance * part.pairs);
      sums -= (shares * sums.row(term)).eval();
      return shares;
    };
    const Eigen::Vector4d means = explain_by(0);
    part.slope = explain_by(1)(3);
    part.level = origin_ + means(3) - part.slope * means(1);
    part.variance = std::max(sums(3, 3) / part.pairs, kLeastVariance);
    part.memory = explain_by(2)(3);
    part.innovation = std::max(sums(3, 3) / part.pairs, kLeastVariance);
    return part;
  }

 private:
  std::size_t size_;
  double origin_;
  std::vector<Eigen::Matrix4d> totals_;
};

std::vector<Part> parts_of(std::span<const double> values, std::size_t lag) {
  const Autoregression model(values, lag);
  const std::vector<std::size_t> cuts =
      change_points(model.blocks(), kChangePenalty, [&](std::size_t first, std::size_t end) {
        const Part part = model.between(first, end);
        return part.innovation > 0 ? part.pairs * std::log(part.innovation)
                                   : part.pairs * -std::log(kLeastVariance);
      });
  std::vector<Part> parts;
  for (std::size_t i = 1; i < cuts.size(); ++i) {
    const std::size_t first = cuts[i - 1] + (i > 1 ? 1 : 0);
    parts.push_back(model.between(first, std::max(first, cuts[i] - (i + 1 < cuts.size() ? 1 : 0))));
  }
  return parts;
}

double pairs_in(std::span<const Part> parts) {
  double pairs = 0;
  for (const Part& part : parts) pairs += part.pairs;
  return pairs;
}

Part liveliest_of(std::span<const Part> parts) {
  const double enough =
      std::min(kMinLivelyShare * pairs_in(parts), std::ranges::max(parts, {}, &Part::pairs).pairs);
  return std::ranges::max(parts, {},
                          [&](const Part& part) { return part.pairs >= enough ? part.variance : 0; });
}

/// The group of parts with one variance that holds the most frames.
std::vector<Part> largest_alike(std::span<const Part> parts, double relaxation) {
  std::vector<Part> largest;
  for (const Part& centre : parts) {
    std::vector<Part> group;
    std::ranges::copy_if(parts, std::back_inserter(group), [&](const Part& part) {
      const auto frames = [](const Part& p) { return static_cast<double>(p.end - p.first); };
      const double sigma = std::sqrt(2 * (relaxation + 1) * (1 / frames(centre) + 1 / frames(part)));
      return std::abs(std::log(part.variance / centre.variance)) < kAlikeShare + kAlikeSigmas * sigma;
    });
    if (pairs_in(group) > pairs_in(largest)) largest = std::move(group);
  }
  return largest;
}

/// Blanks what lies outside these parts, and takes its own line from each.
void keep_only(std::span<double> values, std::span<const Part> parts, const Sampling& sampling,
               Findings& findings) {
  std::size_t done = 0;
  const auto blank_up_to = [&](std::size_t end) {
    if (count_known(values.subspan(done, end - done)) > 2 * kBlockFrames &&
        !findings.has(Reason::part_left_out)) {
      findings.add(
          Reason::part_left_out,
          "it sticks, is lost or moves unlike the rest from {:.4g} to {:.4g} s, and such parts are left out",
          sampling.time_s(done), sampling.time_s(end));
    }
    std::ranges::fill(values.subspan(done, end - done), kUnknown);
  };
  const Part* before = nullptr;
  for (const Part& part : parts) {
    const double jump = before == nullptr ? 0 : part.line_at(part.first) - before->line_at(before->end);
    if (jump * jump > part.variance && !findings.has(Reason::jumps))
      findings.add(Reason::jumps, "it jumps by {:.3g} at {:.4g} s, and jumps are taken out", jump,
                   sampling.time_s(part.first));
    blank_up_to(part.first);
    for (done = part.first; done < part.end; ++done) values[done] -= part.line_at(done);
    before = &part;
  }
  blank_up_to(values.size());
}

}  // namespace

double keep_sound_part(std::span<double> values, const Sampling& sampling, Findings& findings) {
  const std::size_t wild = blank_excursions(values);
  const std::size_t lag = usual_lag(values);
  std::vector<Part> parts = parts_of(values, lag);
  const Part lively = liveliest_of(parts);
  const double relaxation = -static_cast<double>(lag) / std::log(std::clamp(lively.memory, 0.01, 1 - 1e-5));
  if (parts.size() > 1) {
    std::erase_if(parts, [&](const Part& part) { return part.variance < kStuckShare * lively.variance; });
    const double moving = pairs_in(parts);
    std::erase_if(parts, [&](const Part& part) {
      return static_cast<double>(part.end - part.first) <
             std::max<double>(kMinRelaxations * relaxation, kLeastFrames);
    });
    parts = largest_alike(parts, relaxation);
    if (parts.empty() || pairs_in(parts) < kMinSteadyShare * moving) {
      findings.add(Reason::unsteady,
                   "its motion is not steady, as when the force changes or the bead keeps jumping");
      return relaxation;
    }
    keep_only(values, parts, sampling, findings);
  }
  if (wild > 0 && !findings.has(Reason::jumps))
    findings.add(Reason::jumps, "{} wild values are left out", wild);
  return relaxation;
}

}  // namespace beadloop
