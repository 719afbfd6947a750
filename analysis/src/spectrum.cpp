#include "spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace beadloop {
namespace {

using Bins = std::vector<std::complex<double>>;

// Taking out a segment's mean spoils the bins below this.
constexpr std::size_t kFirstBin = 2;

}  // namespace

Spectrum::Spectrum(std::span<const double> values, std::size_t segment) {
  for (std::size_t bin = kFirstBin; bin < segment / 2; bin += 1 + bin / 32) edges_.push_back(bin);
  edges_.push_back(segment / 2);

  // Sine tapers that overlap by half weigh every value alike.
  std::vector<double> sine(segment);
  for (std::size_t i = 0; i < segment; ++i)
    sine[i] = std::sin(std::numbers::pi * (static_cast<double>(i) + 0.5) / static_cast<double>(segment));
  const std::size_t spare = values.size() - segment;
  const auto hops =
      static_cast<std::size_t>(std::ceil(2 * static_cast<double>(spare) / static_cast<double>(segment)));
  std::vector<double> power(segment);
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
    for (std::size_t i = 0; i < segment; ++i) power[i] += std::norm(bins[i]);
    fft_.fwd(bins, taper);
    for (std::size_t i = 0; i < 2 * segment; ++i) taper_power[i] += std::norm(bins[i]);
  }
  fft_.inv(overlap_, taper_power);
  power_ = in_bands(power);
  const double effective = std::pow(std::reduce(emphasis.begin(), emphasis.end()), 2) /
                           std::inner_product(emphasis.begin(), emphasis.end(), emphasis.begin(), 0.0);
  for (std::size_t band = 0; band + 1 < edges_.size(); ++band)
    weights_.push_back(effective * static_cast<double>(edges_[band + 1] - edges_[band]) /
                       static_cast<double>(segment));
}

std::vector<double> Spectrum::in_bands(std::span<const double> bins) const {
  std::vector<double> bands;
  for (std::size_t band = 0; band + 1 < edges_.size(); ++band)
    bands.push_back(std::reduce(&bins[edges_[band]], &bins[edges_[band + 1]]));
  return bands;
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
