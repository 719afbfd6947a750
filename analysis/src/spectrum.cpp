#include "spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "analysis/known_values.hpp"
#include "core/median.hpp"

namespace beadloop {
namespace {

using Bins = std::vector<std::complex<double>>;

// Taking out a segment's mean spoils the bins below this.
constexpr std::size_t kFirstBin = 2;
// A band is compared with the median of so many on either side. The taper spreads a line over about three
// bins.
constexpr std::size_t kPeakReach = 8;
// A peak stands out by so many standard deviations and by this factor. Its skirt goes on down to the last
// number.
constexpr double kPeakSigmas = 6;
constexpr double kPeakFactor = 1.3;
constexpr double kSkirtSigmas = 1.5;

}  // namespace

Spectrum::Spectrum(std::span<const double> values, std::size_t segment)
    : filled_(static_cast<double>(count_known(values)) / static_cast<double>(values.size())), bins_(segment) {
  for (std::size_t bin = kFirstBin; bin < segment / 2; bin += 1 + bin / 32) edges_.push_back(bin);
  edges_.push_back(segment / 2);

  // Sine tapers that overlap by half weigh every value alike.
  std::vector<double> sine(segment);
  for (std::size_t i = 0; i < segment; ++i)
    sine[i] = std::sin(std::numbers::pi * (static_cast<double>(i) + 0.5) / static_cast<double>(segment));
  const std::size_t spare = values.size() - segment;
  const auto hops =
      static_cast<std::size_t>(std::ceil(2 * static_cast<double>(spare) / static_cast<double>(segment)));
  std::vector<double> emphasis(values.size());
  Bins taper_power(2 * segment);
  Bins bins;
  for (std::size_t hop = 0; hop <= hops; ++hop) {
    const std::size_t start = hop == 0 ? 0 : spare * hop / hops;
    std::vector<double> taper(2 * segment);
    std::vector<double> tapered(segment);
    double sum = 0;
    for (std::size_t i = 0; i < segment; ++i) {
      if (std::isnan(values[start + i])) continue;
      sum += taper[i] = sine[i];
      tapered[i] = sine[i] * values[start + i];
      emphasis[start + i] += sine[i] * sine[i];
    }
    if (sum == 0) continue;
    const double mean = std::reduce(tapered.begin(), tapered.end()) / sum;
    for (std::size_t i = 0; i < segment; ++i) tapered[i] -= mean * taper[i];
    fft_.fwd(bins, tapered);
    for (std::size_t i = 0; i < segment; ++i) bins_[i] += std::norm(bins[i]);
    fft_.fwd(bins, taper);
    for (std::size_t i = 0; i < 2 * segment; ++i) taper_power[i] += std::norm(bins[i]);
  }
  fft_.inv(overlap_, taper_power);
  power_ = in_bands(bins_);
  const double effective = std::pow(std::reduce(emphasis.begin(), emphasis.end()), 2) /
                           std::inner_product(emphasis.begin(), emphasis.end(), emphasis.begin(), 0.0);
  for (std::size_t band = 0; band + 1 < edges_.size(); ++band)
    weights_.push_back(effective * static_cast<double>(edges_[band + 1] - edges_[band]) /
                       static_cast<double>(segment));
}

std::vector<double> Spectrum::in_bands(std::span<const double> bins) const {
  std::vector<double> bands;
  for (std::size_t band = 0; band + 1 < edges_.size(); ++band)
    bands.push_back(std::reduce(&bins[edges_[band]], &bins[edges_[band + 1]]) * 2 /
                    (overlap_[0] * static_cast<double>(segment())));
  return bands;
}

std::vector<Spectrum::Peak> Spectrum::peaks() const {
  const std::size_t bands = power_.size();
  std::vector<double> floor(bands);
  std::vector<double> sigmas(bands);
  for (std::size_t band = 0; band < bands; ++band) {
    // The spectrum falls steeply at its start, where only an even reach gives the right median.
    const std::size_t reach = std::min(band, kPeakReach);
    std::vector<double> around;
    for (std::size_t other = band - reach; other < std::min(band + reach + 1, bands); ++other)
      around.push_back(power_[other] / width(other));
    floor[band] = median(std::move(around)) * width(band);
    const double ratio = power_[band] / floor[band];
    if (ratio > 1) sigmas[band] = std::sqrt(2 * weights_[band] * (ratio - 1 - std::log(ratio)));
  }
  std::vector<Peak> found;
  for (std::size_t band = 0; band < bands; ++band) {
    if (!(sigmas[band] > kPeakSigmas && power_[band] > kPeakFactor * floor[band])) continue;
    Peak peak{0, 0, band, band};
    while (peak.first > 0 && sigmas[peak.first] > kSkirtSigmas) --peak.first;
    while (peak.end < bands && sigmas[peak.end] > kSkirtSigmas) ++peak.end;
    peak.end = std::min(peak.end + 1, bands);
    for (band = peak.first; band < peak.end; ++band) peak.variance += power_[band] - floor[band];
    const double* top = std::max_element(&bins_[edges_[peak.first]], &bins_[edges_[peak.end]]);
    // The taper's line is nearly Gaussian, so its logarithm is a parabola.
    const double shift = 0.5 * std::log(top[1] / top[-1]) / std::log(top[0] * top[0] / (top[1] * top[-1]));
    peak.frequency = (static_cast<double>(top - bins_.data()) + std::clamp(shift, -0.5, 0.5)) /
                     static_cast<double>(segment());
    found.push_back(peak);
  }
  std::ranges::sort(found, std::greater(), &Peak::variance);
  return found;
}

double Spectrum::cost_of_gaps(std::span<const double> covariance) const {
  double with_gaps = 0;
  double without = 0;
  for (std::size_t lag = 0; lag < covariance.size(); ++lag) {
    const double phase = std::numbers::pi * static_cast<double>(lag) / static_cast<double>(segment());
    const double square = (lag == 0 ? 1 : 2) * covariance[lag] * covariance[lag];
    with_gaps += square * overlap_[lag] / overlap_[0] / filled_;
    // That is the autocorrelation of a whole sine taper.
    without += square * ((std::numbers::pi - phase) * std::cos(phase) + std::sin(phase)) / std::numbers::pi;
  }
  return std::sqrt(with_gaps / without);
}

std::vector<double> Spectrum::expected(std::vector<double> covariance) {
  for (std::size_t lag = 0; lag < covariance.size(); ++lag)
    covariance[lag] *= (lag == 0 ? 1 : 2) * overlap_[lag];
  Bins bins;
  fft_.fwd(bins, covariance);
  std::ranges::transform(bins, covariance.begin(), [](std::complex<double> bin) { return bin.real(); });
  return in_bands(covariance);
}

}  // namespace beadloop
