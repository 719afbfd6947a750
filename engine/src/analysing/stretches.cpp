#include "stretches.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/allan.hpp"
#include "core/median.hpp"

namespace beadloop::analysing {
namespace {

// A piece takes about 20 MB while it is fitted. At 1,000 frames a second it spans 300 relaxation times of a
// corner at 0.2 Hz.
constexpr std::int64_t kMaxPieceFrames = 1 << 18;
// The jitter and the stride are told from so many of the first samples.
constexpr std::size_t kJitterSamples = 200'000;
constexpr std::size_t kStrideSamples = 10'000;
// A change that the next one reverses is jitter if it is this brief, or below this share of the value.
constexpr double kJitterSeconds = 0.1;
constexpr double kJitterShare = 1e-3;
constexpr std::size_t kMinReversals = 5;
// Times the median of those changes. For normal jitter that is about seven standard deviations.
constexpr double kTolerancePerJitter = 8;
// Unless the user splits by a channel, a shorter stretch is only the moment between two changes.
constexpr std::size_t kMinUnaskedSamples = 128;
// The frame rate is taken from runs of up to so many samples, which average out rounding and jitter.
constexpr std::size_t kClockSamples = 64;
// The clock has stepped in a run that is off by so many frames. If the second share of the runs is off by the
// third, the rate has changed.
constexpr double kClockStepFrames = 10;
constexpr double kMaxOddRunsShare = 0.1;
constexpr double kOddRateShare = 0.05;

double tolerance_of(const SampleStore& store, const SampleStore::Bead& bead, Watched channel,
                    double settle_s) {
  std::vector<double> reversed;
  double value = kUnknown;
  double change = 0;
  double changed_s = 0;
  store.for_each(bead, 0, std::min(bead.size, kJitterSamples), [&](std::span<const Sample> samples) {
    for (const Sample& sample : samples) {
      const double next = sample.watched[channel] - std::exchange(value, sample.watched[channel]);
      if (next == 0) continue;
      const bool is_brief =
          sample.time_s - std::exchange(changed_s, sample.time_s) < std::clamp(settle_s, kJitterSeconds, 1.0);
      if (const double size = std::min(std::abs(next), std::abs(change));
          next * change < 0 && (is_brief || size < kJitterShare * std::abs(value)))
        reversed.push_back(size);
      change = next;
    }
  });
  return reversed.size() < kMinReversals ? 0 : kTolerancePerJitter * median(reversed);
}

/// The usual distance between valid frames, if nearly all are multiples of it.
std::int64_t stride_of(const SampleStore& store, const Stretch& stretch) {
  std::vector<std::int64_t> steps;
  std::optional<std::int64_t> last;
  store.for_each(store.beads.at(stretch.bead), stretch.first,
                 std::min(stretch.end, stretch.first + kStrideSamples), [&](std::span<const Sample> samples) {
                   for (const Sample& sample : samples) {
                     if (!sample.is_valid()) continue;
                     if (last) steps.push_back(sample.frame - *last);
                     last = sample.frame;
                   }
                 });
  constexpr std::ptrdiff_t kOddOneIn = 20;
  const std::int64_t usual = std::max<std::int64_t>(median(steps), 1);
  return kOddOneIn * std::ranges::count_if(steps, [&](std::int64_t step) { return step % usual != 0; }) <=
                 std::ssize(steps)
             ? usual
             : 1;
}

/// The index of the first of a stretch's samples that is not `early`.
std::size_t first_beyond(const SampleStore& store, const Stretch& stretch, const auto& early) {
  const SampleStore::Bead& bead = store.beads.at(stretch.bead);
  std::size_t first = stretch.first;
  for (std::size_t end = stretch.end; first < end;) {
    const std::size_t middle = (first + end) / 2;
    if (early(store.at(bead, middle))) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  return first;
}

std::int64_t length_of(const Stretch& stretch) {
  return (stretch.closing.frame - stretch.opening.frame + stretch.stride / 2) / stretch.stride + 1;
}

/// Cuts samples into stretches as they come.
class Cutter {
 public:
  Cutter(std::uint32_t bead, const Splitting& splitting, const WatchedValues& tolerances)
      : splitting_(splitting), tolerances_(tolerances), now_{bead} {}

  void add(const Sample& sample) {
    if (count_ == 0 || has_changed(sample)) {
      finish();
      const bool is_asked = std::ranges::count(splitting_.needed, true) > 0;
      settled_s_ = index_ == 0 && !is_asked ? -INFINITY : sample.time_s + splitting_.settle_s;
      state_ = sample.state;
      count_ = 0;
    }
    // The means start afresh once it has settled.
    if (now_.end == now_.first && sample.time_s >= settled_s_) {
      now_.first = index_;
      now_.opening = sample;
      count_ = 0;
    }
    ++count_;
    for (std::size_t k = 0; k < kWatchedChannels; ++k)
      now_.watched[k] =
          count_ == 1 ? sample.watched[k] : std::lerp(now_.watched[k], sample.watched[k], 1 / count_);
    ++index_;
    if (now_.end > now_.first || sample.time_s >= settled_s_) now_.end = index_;
    now_.closing = sample;
  }

  void finish() {
    bool is_kept = now_.end > now_.first;
    for (std::size_t k = 0; k < kWatchedChannels; ++k)
      is_kept = is_kept && !(splitting_.needed[k] && std::isnan(now_.watched[k]));
    if (is_kept) stretches.push_back(now_);
    now_.first = now_.end = 0;
  }

  std::vector<Stretch> stretches;

 private:
  [[nodiscard]] bool has_changed(const Sample& sample) const {
    for (std::size_t k = 0; k < kWatchedChannels; ++k) {
      if (std::isnan(sample.watched[k]) != std::isnan(now_.watched[k]) ||
          std::abs(sample.watched[k] - now_.watched[k]) > tolerances_[k])
        return true;
    }
    return sample.state != state_;
  }

  Splitting splitting_;
  WatchedValues tolerances_;
  /// It is empty until it has settled.
  Stretch now_;
  std::uint32_t state_ = 0;
  double settled_s_ = 0;
  double count_ = 0;
  std::size_t index_ = 0;
};

/// The time from one frame to the next, from some frames and their times.
double period_from(std::span<const std::pair<std::int64_t, double>> ticks, Findings& findings) {
  std::vector<double> periods;
  const auto frames_to = [&](std::size_t i) {
    return static_cast<double>(ticks[i].first - ticks[i - 1].first);
  };
  for (std::size_t i = 1; i < ticks.size(); ++i)
    periods.push_back((ticks[i].second - ticks[i - 1].second) / frames_to(i));
  const double usual = median(periods);
  double seconds = 0;
  double frames = 0;
  double odd = 0;
  for (std::size_t i = 1; i < ticks.size(); ++i) {
    const double off = periods[i - 1] / usual - 1;
    odd += std::abs(off) > kOddRateShare + 1 / frames_to(i) ? 1 : 0;
    if (std::abs(off) * frames_to(i) < kClockStepFrames) {
      seconds += periods[i - 1] * frames_to(i);
      frames += frames_to(i);
    } else if (!findings.has(Reason::clock_steps) && usual > 0) {
      findings.add(Reason::clock_steps,
                   "its clock steps by {:.3g} s at {:.4g} s, so times are taken from the frame numbers",
                   off * usual * frames_to(i), ticks[i - 1].second);
    }
  }
  if (!periods.empty() && (!(usual > 0) || odd > 1 + kMaxOddRunsShare * static_cast<double>(periods.size())))
    findings.add(Reason::unsteady, "its times do not rise evenly with its frame numbers");
  return seconds / frames;
}

}  // namespace

std::size_t Stretch::pieces() const {
  return (length_of(*this) + kMaxPieceFrames - 1) / kMaxPieceFrames;
}

std::vector<Stretch> stretches_of(const SampleStore& store, std::uint32_t bead, const Splitting& splitting) {
  const SampleStore::Bead& own = store.beads.at(bead);
  Cutter cutter(
      bead, splitting,
      {splitting.tolerance ? *splitting.tolerance : tolerance_of(store, own, kBy, splitting.settle_s),
       tolerance_of(store, own, kTurns, splitting.settle_s)});
  store.for_each(own, 0, own.size, [&](std::span<const Sample> samples) {
    for (const Sample& sample : samples) cutter.add(sample);
  });
  cutter.finish();
  if (cutter.stretches.size() > 1 && std::ranges::count(splitting.needed, true) == 0)
    std::erase_if(cutter.stretches,
                  [](const Stretch& stretch) { return stretch.end - stretch.first < kMinUnaskedSamples; });
  for (Stretch& stretch : cutter.stretches) stretch.stride = stride_of(store, stretch);
  return cutter.stretches;
}

Stretch whole_of(const SampleStore& store, std::uint32_t bead) {
  const SampleStore::Bead& own = store.beads.at(bead);
  Stretch whole{bead, 0, own.size, store.at(own, 0), store.at(own, own.size - 1), {kUnknown, kUnknown}};
  whole.stride = stride_of(store, whole);
  return whole;
}

Piece::Piece(const SampleStore& store, const Stretch& stretch, std::size_t index) {
  constexpr auto kCell = static_cast<std::int64_t>(PiecewiseAllan::kCellFrames);
  const auto edge = [&](std::size_t piece) {
    return piece == stretch.pieces()
               ? length_of(stretch)
               : static_cast<std::int64_t>(length_of(stretch) * piece / stretch.pieces()) / kCell * kCell;
  };
  const auto place_of = [&](const Sample& sample) {
    return (sample.frame - stretch.opening.frame + stretch.stride / 2) / stretch.stride;
  };
  const std::int64_t start = edge(index);
  const std::size_t first =
      first_beyond(store, stretch, [&](const Sample& sample) { return place_of(sample) < start; });
  const std::size_t end =
      first_beyond(store, stretch, [&](const Sample& sample) { return place_of(sample) < edge(index + 1); });
  angle_rad.assign(edge(index + 1) - start, kUnknown);
  um.fill(angle_rad);

  const SampleStore::Bead& bead = store.beads.at(stretch.bead);
  constexpr std::size_t kLeastRuns = 16;
  const std::size_t run = std::clamp<std::size_t>((end - first) / kLeastRuns, 1, kClockSamples);
  std::vector<std::pair<std::int64_t, double>> ticks;
  std::array<std::pair<double, double>, 2> noises{};
  std::size_t count = 0;
  store.for_each(bead, first, end, [&](std::span<const Sample> samples) {
    for (const Sample& sample : samples) {
      if (count++ % run == 0) ticks.emplace_back(sample.frame, sample.time_s);
      if (!sample.is_valid()) continue;
      const std::int64_t place = place_of(sample) - start;
      um[0][place] = sample.um[0];
      um[1][place] = sample.um[1];
      um[2][place] = sample.um[2] + bead.origin_um[2];
      angle_rad[place] = sample.angle_rad;
      for (const auto& [noise, sigma] :
           {std::pair(noises.data(), sample.sigma_um), {&noises[1], sample.sigma_angle_rad}}) {
        if (!std::isnan(sigma)) *noise = {noise->first + sigma * sigma, noise->second + 1};
      }
    }
  });
  const double period_s = period_from(ticks, findings);
  const double start_s =
      ticks.empty()
          ? kUnknown
          : ticks[0].second - period_s * static_cast<double>(ticks[0].first - stretch.opening.frame -
                                                             start * stretch.stride);
  sampling = {start_s, period_s * static_cast<double>(stretch.stride), stretch.opening.exposure_s, period_s,
              std::fmax(noises[0].first / noises[0].second, 0)};
  noise_rad2 = std::fmax(noises[1].first / noises[1].second, 0);
}

}  // namespace beadloop::analysing
