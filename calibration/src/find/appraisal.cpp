#include "find/appraisal.hpp"

#include <algorithm>
#include <cmath>
#include <complex>

#include "find/slopes.hpp"

namespace beadloop::calibrating {
namespace {

constexpr double kRingsPerPx = 2;
// The rings beyond this share of the energy would lower the error of x and y by only a tenth.
constexpr double kExtentShare = 0.8;

/// Sums over the pixels at one distance from the centre.
struct Annulus {
  double pixels = 0;
  double light = 0;
  double outward = 0;  // of the slopes
  std::complex<double> oval;
  double energy = 0;
  double radial = 0;  // the energy along the radius, less that across it
  double noise = 0;
};

std::vector<Annulus> annuli_around(const std::vector<float>& pixels, const ImageFormat& format, Point centre,
                                   double radius_px) {
  std::vector<Annulus> annuli(static_cast<std::size_t>(radius_px * kRingsPerPx) + 1);
  const auto first = [&](double c) { return std::max(static_cast<int>(std::ceil(c - radius_px)), 1); };
  const auto last = [&](double c, int size) { return std::min(static_cast<int>(c + radius_px), size - 2); };
  const std::ptrdiff_t w = format.width;
  for (int y = first(centre.y_px); y <= last(centre.y_px, format.height); ++y) {
    for (int x = first(centre.x_px); x <= last(centre.x_px, format.width); ++x) {
      const float* p = &pixels[y * w + x];
      const Eigen::Vector2d offset(x - centre.x_px, y - centre.y_px);
      const double r = offset.norm();
      // The product of two second differences is blind to everything but the finest grain.
      const auto bend = [](const float* q) { return q[-1] - 2 * q[0] + q[1]; };
      const double grain = (bend(p - w) - 2 * bend(p) + bend(p + w)) / 6;
      if (r >= radius_px || !std::isfinite(grain)) continue;
      const Eigen::Vector2d slope = slope_at(p, w).cast<double>();
      const Eigen::Vector2d way = offset.normalized();
      const double outward = slope.dot(way);
      const std::complex turn(way.x(), way.y());
      Annulus& annulus = annuli[static_cast<std::size_t>(r * kRingsPerPx)];
      annulus.pixels += 1;
      annulus.light += *p;
      annulus.outward += outward;
      annulus.oval += outward * turn * turn;
      annulus.energy += slope.squaredNorm();
      annulus.radial += 2 * outward * outward - slope.squaredNorm();
      annulus.noise += 2 * kSlopeVariance * grain * grain;
    }
  }
  return annuli;
}

}  // namespace

Appraisal appraise(const std::vector<float>& pixels, const ImageFormat& format, Point centre,
                   double radius_px) {
  const std::vector<Annulus> annuli = annuli_around(pixels, format, centre, radius_px);
  Annulus all;
  double round = 0;
  double oval = 0;
  std::vector<double> within;
  double beyond_chance = 0;
  for (std::size_t i = 0; i < annuli.size(); ++i) {
    const Annulus& annulus = annuli[i];
    const double count = std::max(annulus.pixels, 1.0);
    const double own = annulus.outward * annulus.outward / count;
    const double own_chance = 0.5 * (annulus.energy - own) / count;
    // The outer part is the more likely to hold a neighbour's rings.
    const double taper = 1 - std::pow(static_cast<double>(i) / static_cast<double>(annuli.size()), 2);
    all.pixels += annulus.pixels;
    all.light += annulus.light;
    all.energy += taper * annulus.energy;
    all.noise += taper * annulus.noise;
    all.radial += taper * annulus.radial;
    round += taper * own;
    oval += taper * 2 * std::norm(annulus.oval) / count;
    within.push_back(beyond_chance += own - own_chance);
  }
  const auto extent =
      std::ranges::find_if(within, [&](double sum) { return sum >= kExtentShare * within.back(); });
  const double radial = std::max(all.radial, 0.0) + 1e-30;
  return {.centre = centre,
          .strength = std::sqrt(radial) * all.pixels / (std::abs(all.light) + 1e-30),
          .symmetry = radial / std::max(all.energy - all.noise, radial),
          .roundness = round / std::max(all.energy - all.noise, round + 1e-30),
          .ovality = oval / std::max(all.energy - all.noise, oval + 1e-30),
          .significance = radial * std::sqrt(all.pixels) / (all.energy - radial + 1e-30),
          .extent_px = static_cast<double>(extent - within.begin()) / kRingsPerPx};
}

}  // namespace beadloop::calibrating
