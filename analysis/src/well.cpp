#include "analysis/well.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <ranges>

#include "analysis/allan.hpp"
#include "sound_part.hpp"
#include "spectrum.hpp"
#include "well_fit.hpp"

namespace beadloop {
namespace {

using Solution = WellFit::Solution;

// Longer times than these many relaxation times tell little of the well, and much of the drift.
constexpr double kSegmentRelaxations = 200;
constexpr double kAllanRelaxations = 30;
// An octave of the spectrum does not fit if it is off by this share and by so many standard errors.
constexpr double kMisfitShare = 0.15;
constexpr double kMisfitSigmas = 4;
// The octaves within this factor of the corner decide the variance. So many of the others may be left out.
constexpr double kCoreFactor = 4;
constexpr int kMaxOctavesLeftOut = 3;
// An unknown exposure matters if it can change the variance by this share and by so many standard errors.
constexpr double kMaxExposureShare = 0.05;
constexpr double kMaxExposureSigmas = 2;
// A variance with a larger relative error is none. Motion of under a picometre is what rounding makes of a
// constant.
constexpr double kMaxRelativeError = 0.5;
constexpr double kLeastMotion = 1e-12;
// The error bars are only roughly right for fewer.
constexpr double kAmpleRelaxations = 100;

/// Each gap adds the square of the value that it hides as white power, and a square scatters by more than its
/// mean.
double leakage_of(std::span<const double> values) {
  double gaps = 0;
  for (std::size_t i = 1; i < values.size(); ++i)
    gaps += std::isnan(values[i]) && !std::isnan(values[i - 1]) ? 1 : 0;
  return std::sqrt(3 * gaps) / static_cast<double>(count_known(values));
}

/// A well that is fitted to the bands of a spectrum, less its peaks.
class SpectrumFit {
 public:
  SpectrumFit(std::span<const double> values, std::size_t segment, double exposure, double noise)
      : spectrum(values, segment),
        peaks(spectrum.peaks()),
        measures{array_of(spectrum.power()), array_of(spectrum.weights()), segment,
                 [this](std::vector<double> covariance) { return spectrum.expected(std::move(covariance)); }},
        exposure_(exposure),
        noise_(noise) {
    measures.leakage = leakage_of(values);
    for (const Spectrum::Peak& peak : peaks)
      std::fill(measures.weights.data() + peak.first, measures.weights.data() + peak.end, 0);
    well = with_exposure(exposure);
  }
  SpectrumFit(const SpectrumFit&) = delete;
  SpectrumFit& operator=(const SpectrumFit&) = delete;

  [[nodiscard]] Solution with_exposure(double exposure) const {
    return WellFit(measures, exposure).solve(noise_);
  }
  [[nodiscard]] double corner() const { return 1 / (kTurnRad * well.relaxation); }

  /// Leaves out the outer octaves in which drift or vibration adds to the motion. Returns the frequencies of
  /// their middles, or nothing if the rest does not fit either.
  std::optional<std::vector<double>> trim() {
    std::vector<double> left_out;
    for (;;) {
      bool fits = true;
      std::pair<double, int> worst{0, 0};
      for (const auto& [octave, sums] : octaves()) {
        const double misfit = std::log(sums.second / sums.first);
        fits = fits && std::abs(misfit) < kMisfitShare + kMisfitSigmas / std::sqrt(sums.first);
        if (std::abs(std::log(middle_of(octave) / corner())) > std::log(kCoreFactor))
          worst = std::max(worst, {misfit - kMisfitSigmas / 2 / std::sqrt(sums.first), octave});
      }
      if (fits) return left_out;
      if (worst.second == 0 || std::ssize(left_out) == kMaxOctavesLeftOut) return std::nullopt;
      for (Eigen::Index band = 0; band < measures.weights.size(); ++band) {
        if (std::ilogb(spectrum.frequency(band)) == worst.second) measures.weights(band) = 0;
      }
      left_out.push_back(middle_of(worst.second));
      well = with_exposure(exposure_);
    }
  }

  /// Gaps spread power evenly over the bands, and the fit takes that for news from each. So the error is
  /// never less than that of a whole trace, widened by what the gaps cost.
  [[nodiscard]] double relative_error(std::size_t frames) const {
    const std::vector<double> zeros(measures.lags);
    Spectrum whole(zeros, measures.lags);
    Measures ideal{measures.values, measures.weights, measures.lags,
                   [&](std::vector<double> covariance) { return whole.expected(std::move(covariance)); }};
    for (Eigen::Index band = 0; band < ideal.weights.size(); ++band) {
      if (ideal.weights(band) > 0) ideal.weights(band) = static_cast<double>(frames) * whole.width(band);
    }
    return std::max(WellFit(measures, exposure_).relative_error(well),
                    WellFit(ideal, exposure_).relative_error(well) *
                        spectrum.cost_of_gaps(blurred_covariance(well.relaxation, exposure_, measures.lags)));
  }

  Spectrum spectrum;
  std::vector<Spectrum::Peak> peaks;
  Measures measures;
  Solution well;

 private:
  static double middle_of(int octave) { return std::ldexp(std::numbers::sqrt2, octave); }

  /// By the exponent of their frequency: their weights, and those times what was measured over the model.
  [[nodiscard]] std::map<int, std::pair<double, double>> octaves() const {
    std::map<int, std::pair<double, double>> sums;
    for (Eigen::Index band = 0; band < measures.weights.size(); ++band) {
      if (measures.weights(band) == 0) continue;
      auto& [weight, ratio] = sums[std::ilogb(spectrum.frequency(band))];
      weight += measures.weights(band);
      ratio += measures.weights(band) * measures.values(band) / well.model(band);
    }
    return sums;
  }

  double exposure_;
  double noise_;
};

// The relaxation time sets the segment, and the segment limits the times that can be found.
std::unique_ptr<SpectrumFit> fit_spectrum(std::span<const double> values, double relaxation, double exposure,
                                          double noise) {
  const auto segment_for = [&](double frames) {
    const double wanted = std::clamp(kSegmentRelaxations * frames, 256.0, 1e9);
    return std::min(std::bit_ceil(static_cast<std::size_t>(wanted)),
                    std::bit_floor(std::max(values.size() / 2, kLeastFrames)));
  };
  for (std::size_t segment = segment_for(relaxation / 2);;) {
    auto fit = std::make_unique<SpectrumFit>(values, segment, exposure, noise);
    if (segment_for(fit->well.relaxation) <= segment) return fit;
    segment = std::min(segment_for(fit->well.relaxation), 8 * segment);
  }
}

/// A shorter exposure looks like a longer one with more noise. Returns whether one that the spectrum allows
/// gives another variance.
bool rests_on_exposure(const SpectrumFit& fit, double longest, double relative_error) {
  // Blur changes the correlations between frames by less than a twelfth of this squared.
  if (std::pow(longest / fit.well.relaxation, 2) / 12 < kMaxExposureShare / 2) return false;
  return std::ranges::any_of(std::array{0.0, 0.3, 0.5, 0.7, 0.85}, [&](double share) {
    const Solution other = fit.with_exposure(share * longest);
    return other.cost < fit.well.cost + WellFit::kEvidence && other.noise < other.variance &&
           std::abs(std::log(other.variance / fit.well.variance)) >
               std::max(kMaxExposureShare, kMaxExposureSigmas * relative_error);
  });
}

std::vector<FittedPoint> plot_of(const SpectrumFit& fit, double period_s) {
  std::vector<FittedPoint> points;
  for (Eigen::Index band = 0; band < fit.measures.weights.size(); ++band) {
    const double per_hz = period_s / fit.spectrum.width(band);
    points.push_back(
        {static_cast<float>(fit.spectrum.frequency(band) / period_s),
         static_cast<float>(fit.measures.values(band) * per_hz),
         fit.measures.weights(band) > 0 ? static_cast<float>(fit.well.model(band) * per_hz) : kUnknown});
  }
  return points;
}

/// The Allan variance over so many frames, of a process with this autocovariance.
double allan_variance_of(std::span<const double> covariance, std::size_t frames) {
  const auto m = static_cast<double>(frames);
  double sum = m * covariance[0];
  for (std::size_t lag = 1; lag < 2 * frames; ++lag) {
    const auto k = static_cast<double>(lag);
    sum += (k <= m ? 2 * m - 3 * k : k - 2 * m) * covariance[lag];
  }
  return sum / (m * m);
}

void fit_allan_variance(Well& result, std::span<const double> values, const SpectrumFit& fit, double exposure,
                        const Sampling& sampling) {
  std::vector<AllanPoint> points = allan_variance(
      values, std::min(static_cast<std::size_t>(std::max(kAllanRelaxations * fit.well.relaxation, 32.0)),
                       values.size() / 8));
  for (AllanPoint& point : points) {
    for (const Spectrum::Peak& peak : fit.peaks) {
      const double phase = std::numbers::pi * peak.frequency;
      const auto m = static_cast<double>(point.frames);
      point.variance -=
          2 * peak.variance * std::pow(std::pow(std::sin(m * phase), 2) / (m * std::sin(phase)), 2);
    }
  }
  std::erase_if(points, [](const AllanPoint& point) { return point.variance <= 0; });
  if (points.size() < 4) return;
  std::vector<double> variances;
  std::vector<double> weights;
  for (const AllanPoint& point : points) {
    variances.push_back(point.variance);
    // Each octave shares much with its neighbours. Simulations give this worth.
    weights.push_back(0.2 * static_cast<double>(point.pairs) / static_cast<double>(point.frames));
  }
  const Measures measures{array_of(variances), array_of(weights), 2 * points.back().frames,
                          [&](const std::vector<double>& covariance) {
                            std::vector<double> expected(points.size());
                            for (std::size_t i = 0; i < points.size(); ++i)
                              expected[i] = allan_variance_of(covariance, points[i].frames);
                            return expected;
                          }};
  const WellFit allan(measures, exposure);
  const Solution well = allan.solve(sampling.noise);
  result.variance_by_allan = {well.variance, well.variance * allan.relative_error(well)};
  for (Eigen::Index i = 0; i < well.model.size(); ++i) {
    result.allan.push_back({static_cast<float>(sampling.period_s * static_cast<double>(points[i].frames)),
                            static_cast<float>(std::sqrt(variances[i])),
                            static_cast<float>(std::sqrt(well.model(i)))});
  }
}

std::span<const double> without_empty_ends(std::span<const double> values) {
  const auto is_known = [](double value) { return !std::isnan(value); };
  return {std::ranges::find_if(values, is_known),
          std::ranges::find_if(std::ranges::reverse_view(values), is_known).base()};
}

/// Adds what is wrong with the fit, and trims it.
void judge(SpectrumFit& fit, double relative_error, const Sampling& sampling, Findings& findings) {
  const bool is_exposure_known = !std::isnan(sampling.exposure_s);
  if (!is_exposure_known &&
      rests_on_exposure(fit, sampling.camera_period_s / sampling.period_s, relative_error))
    return findings.add(
        Reason::unknown_exposure,
        "it moves so fast that the result rests on the exposure time, which is unknown; give --exposure-us");
  if (!(relative_error < kMaxRelativeError) ||
      !(fit.well.variance > std::max(fit.well.noise, kLeastMotion))) {
    return findings.add(
        Reason::not_tethered,
        "does not move as a tethered bead would, or is too fast or too slow for this trace{}",
        is_exposure_known ? "" : ", or had a short exposure, which --exposure-us must then give");
  }
  const std::optional<std::vector<double>> left_out = fit.trim();
  if (!left_out)
    return findings.add(Reason::poor_fit, "its spectrum is not that of a bead in a harmonic well");
  for (const double frequency : *left_out)
    findings.add(Reason::band_left_out, "drift or vibration in the octave about {:.2g} Hz is left out",
                 frequency / sampling.period_s);
  for (const Spectrum::Peak& peak : fit.peaks)
    findings.add(Reason::peak, "a peak at {:.3g} Hz is left out", peak.frequency / sampling.period_s);
  if (fit.corner() > 0.5)
    findings.add(
        Reason::fast,
        "its corner frequency is above half the frame rate, so the force rests on the exposure time");
}

}  // namespace

Well fit_well(std::span<double> values, const Sampling& sampling) {
  Well result{.frames = count_known(values)};
  const double guess = result.frames < kLeastFrames ? 0 : keep_sound_part(values, sampling, result.findings);
  result.frames = count_known(values);
  if (result.frames < kLeastFrames)
    result.findings.add(Reason::too_few_frames, "has {} valid frames, and needs {}", result.frames,
                        kLeastFrames);
  if (!result.findings.valid()) return result;

  const std::span<const double> sound = without_empty_ends(values);
  const double exposure = std::fmin(sampling.exposure_s, sampling.camera_period_s) / sampling.period_s;
  const std::unique_ptr<SpectrumFit> fit = fit_spectrum(sound, guess, exposure, sampling.noise);
  const double relative_error = fit->relative_error(sound.size());
  judge(*fit, relative_error, sampling, result.findings);
  result.spectrum = plot_of(*fit, sampling.period_s);
  if (!result.findings.valid()) return result;

  result.variance = {fit->well.variance, fit->well.variance * relative_error};
  result.corner_hz = fit->corner() / sampling.period_s;
  if (!fit->peaks.empty()) result.peak_hz = fit->peaks[0].frequency / sampling.period_s;
  if (static_cast<double>(result.frames) < kAmpleRelaxations * fit->well.relaxation)
    result.findings.add(Reason::brief, "the trace spans fewer than {} relaxation times", kAmpleRelaxations);
  // The Allan variance cannot leave out a band.
  if (!result.findings.has(Reason::band_left_out))
    fit_allan_variance(result, sound, *fit, exposure, sampling);
  return result;
}

}  // namespace beadloop
