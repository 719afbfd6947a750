#include "kernels/find.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.hpp"
#include "core/regions.hpp"
#include "filters/plan.hpp"
#include "kernels/filterer.hpp"

namespace beadloop {
namespace {

/// The image's gradients g, summed over square cells: |g|^2 and the complex g^2. Squaring lets the inner and
/// outer flanks of a ring add up, and leaves no trace of the slowly changing light.
struct Orientations {
  int cell_px = 1;
  int width = 0;
  int height = 0;
  std::vector<float> energy, real, imaginary;
};

Orientations orientations_of(const std::vector<float>& pixels, const ImageFormat& format, int cell_px,
                             int border) {
  Orientations field{cell_px, (format.width - 1) / cell_px + 1 + 2 * border,
                     (format.height - 1) / cell_px + 1 + 2 * border};
  const std::size_t cells = static_cast<std::size_t>(field.width) * field.height;
  field.energy = field.real = field.imaginary = std::vector<float>(cells);
  const std::ptrdiff_t w = format.width;
  for (int y = 1; y + 1 < format.height; ++y) {
    for (int x = 1; x + 1 < format.width; ++x) {
      const float* p = &pixels[y * w + x];
      const float gx = 3 * (p[1 - w] - p[-1 - w] + p[1 + w] - p[w - 1]) + 10 * (p[1] - p[-1]);
      const float gy = 3 * (p[w - 1] - p[-1 - w] + p[1 + w] - p[1 - w]) + 10 * (p[w] - p[-w]);
      if (!std::isfinite(gx + gy)) continue;
      const std::size_t cell =
          static_cast<std::size_t>(y / cell_px + border) * field.width + x / cell_px + border;
      field.energy[cell] += gx * gx + gy * gy;
      field.real[cell] += gx * gx - gy * gy;
      field.imaginary[cell] += 2 * gx * gy;
    }
  }
  return field;
}

/// For each cell, the gradient energy around it that points at it, less the energy that runs across.
std::vector<float> radial_excess(const Orientations& field, int radius) {
  std::vector<float> excess(field.energy.size());
  parallel_for(field.height - 2 * radius, [&](std::int64_t row) {
    const std::int64_t start = (row + radius) * field.width;
    for (int dy = -radius; dy <= radius; ++dy) {
      for (int dx = -radius; dx <= radius; ++dx) {
        const auto r2 = static_cast<float>(dx * dx + dy * dy);
        const float taper = 1 - r2 / static_cast<float>(radius * radius);
        if (r2 == 0 || taper <= 0) continue;
        const float cosine = taper * static_cast<float>(dx * dx - dy * dy) / r2;
        const float sine = taper * static_cast<float>(2 * dx * dy) / r2;
        const std::int64_t from = start + static_cast<std::int64_t>(dy) * field.width + dx;
        for (int x = radius; x < field.width - radius; ++x) {
          excess[start + x] += cosine * field.real[from + x] + sine * field.imaginary[from + x];
        }
      }
    }
  });
  return excess;
}

/// The peaks that stand clear of what noise would give.
std::vector<Point> peaks_of(const Orientations& field, const std::vector<float>& excess, int radius) {
  std::vector<Point> peaks;
  const int near = std::max(radius / 4, 2);
  for (int y = radius; y < field.height - radius; ++y) {
    for (int x = radius; x < field.width - radius; ++x) {
      const auto at = [&](const std::vector<float>& map, int dx, int dy) {
        return map[static_cast<std::size_t>(y + dy) * field.width + x + dx];
      };
      const float peak = at(excess, 0, 0);
      bool highest = peak > 0;
      for (int dy = -near; highest && dy <= near; ++dy) {
        for (int dx = -near; highest && dx <= near; ++dx) highest = at(excess, dx, dy) <= peak;
      }
      if (!highest) continue;
      float energy = 0;
      for (int dy = -radius; dy <= radius; ++dy) {
        for (int dx = -radius; dx <= radius; ++dx) {
          const float taper = 1 - static_cast<float>(dx * dx + dy * dy) / static_cast<float>(radius * radius);
          energy += std::max(taper, 0.0F) * at(field.energy, dx, dy);
        }
      }
      if (peak < 0.1F * energy) continue;
      const auto vertex = [&](float before, float after) {
        return 0.5 * (after - before) / (2 * peak - before - after + 1e-30);
      };
      const double middle = 0.5 * (field.cell_px - 1);
      peaks.push_back({(x - radius + vertex(at(excess, -1, 0), at(excess, 1, 0))) * field.cell_px + middle,
                       (y - radius + vertex(at(excess, 0, -1), at(excess, 0, 1))) * field.cell_px + middle});
    }
  }
  return peaks;
}

/// How much like a bead the image around a point is.
struct Candidate {
  Point centre;
  double contrast = 0;      ///< RMS of the rings, relative to the light there
  double symmetry = 0;      ///< the share of the variance above noise that rings explain
  double significance = 0;  ///< the rings' variance over what noise would give them

  [[nodiscard]] double strength() const { return contrast * symmetry; }
};

Candidate appraise(const std::vector<float>& pixels, const ImageFormat& format, Point centre,
                   double radius_px) {
  struct Ring {
    double count = 0, sum = 0;
  };
  struct Sample {
    double dx, dy, r, value;
  };
  std::vector<Sample> samples;
  const auto first = [&](double c) { return std::max(static_cast<int>(std::ceil(c - radius_px)), 1); };
  const auto last = [&](double c, int size) { return std::min(static_cast<int>(c + radius_px), size - 2); };
  double noise = 0;
  for (int y = first(centre.y_px); y <= last(centre.y_px, format.height); ++y) {
    for (int x = first(centre.x_px); x <= last(centre.x_px, format.width); ++x) {
      const std::ptrdiff_t w = format.width;
      const float* p = &pixels[y * w + x];
      const double dx = x - centre.x_px;
      const double dy = y - centre.y_px;
      const double r = std::sqrt(dx * dx + dy * dy);
      // The product of two second differences is blind to everything but the finest grain.
      const auto bend = [](const float* q) { return q[-1] - 2 * q[0] + q[1]; };
      const double grain = (bend(p - w) - 2 * bend(p) + bend(p + w)) / 6;
      if (r >= radius_px || !std::isfinite(grain)) continue;
      samples.push_back({dx, dy, r, *p});
      noise += grain * grain;
    }
  }
  const auto count = static_cast<double>(samples.size());
  constexpr double kRingsPerPx = 2;
  std::vector<Ring> rings(static_cast<std::size_t>(radius_px * kRingsPerPx) + 1);
  double mean = 0;
  for (const Sample& s : samples) {
    Ring& ring = rings[static_cast<std::size_t>(s.r * kRingsPerPx)];
    ring = {ring.count + 1, ring.sum + s.value};
    mean += s.value / count;
  }
  double radial = 0;
  double rest = 0;
  double slope_x = 0;
  double slope_y = 0;
  double lever = 0;
  for (const Sample& s : samples) {
    const Ring& ring = rings[static_cast<std::size_t>(s.r * kRingsPerPx)];
    const double residual = s.value - ring.sum / ring.count;
    radial += std::pow(ring.sum / ring.count - mean, 2);
    rest += residual * residual;
    slope_x += residual * s.dx;
    slope_y += residual * s.dy;
    lever += 0.5 * s.r * s.r;
  }
  // Light that slopes across a bead does not count against it.
  rest -= (slope_x * slope_x + slope_y * slope_y) / lever;
  const double chance = rest / count * static_cast<double>(rings.size());
  return {centre, std::sqrt(radial / count) / (std::abs(mean) + 1e-30),
          radial / (radial + std::max(rest - noise, 0.0)), radial / chance};
}

/// Dust is round too, but faint beside the beads. The yardstick is the strength that half of all the
/// candidates' ring energy exceeds, which neither many specks nor one bright clump can move far.
double typical_strength(const std::vector<Candidate>& strongest_first) {
  const auto weight = [](const Candidate& c) { return c.strength() * c.strength(); };
  double remaining =
      0.5 * std::transform_reduce(strongest_first.begin(), strongest_first.end(), 0.0, std::plus<>(), weight);
  for (const Candidate& candidate : strongest_first) {
    remaining -= weight(candidate);
    if (remaining <= 0) return candidate.strength();
  }
  return 0;
}

}  // namespace

FoundBeads find_beads(const ImageView& image, int roi_px) {
  const ImageFormat& format = image.format;
  check_roi(roi_px, format);
  const std::vector<float> pixels = to_floats(image);
  const double radius_px = 0.46 * roi_px;
  const int cell_px = std::max(roi_px / 32, 1);
  const int radius = static_cast<int>(radius_px / cell_px);
  const Orientations field = orientations_of(pixels, format, cell_px, radius);
  const std::vector<Point> peaks = peaks_of(field, radial_excess(field, radius), radius);

  std::vector<Candidate> candidates(peaks.size());
  parallel_for(std::ssize(peaks),
               [&](std::int64_t i) { candidates[i] = appraise(pixels, format, peaks[i], radius_px); });
  std::erase_if(candidates, [](const Candidate& c) {
    return !(c.symmetry > 0.4 && c.significance > 8 && c.strength() > 0.015);
  });
  std::ranges::sort(candidates, std::greater<>(), &Candidate::strength);
  const double faintest = 0.35 * typical_strength(candidates);

  FoundBeads found;
  std::vector<Point> taken;
  for (const Candidate& candidate : candidates) {
    const Point at = candidate.centre;
    const auto is_near = [&](Point other) {
      return std::hypot(other.x_px - at.x_px, other.y_px - at.y_px) < roi_px / 4.0;
    };
    if (candidate.strength() < faintest || std::ranges::any_of(taken, is_near)) continue;
    taken.push_back(at);
    const double room = std::min({at.x_px, at.y_px, format.width - 1 - at.x_px, format.height - 1 - at.y_px});
    if (room > 0.4 * roi_px) {
      found.beads.push_back(at);
    } else {
      ++found.at_edge;
    }
  }
  // Sweep down the image, taking as one row the beads within half a region of its first.
  std::ranges::sort(found.beads, {}, &Point::y_px);
  for (auto row = found.beads.begin(); row != found.beads.end();) {
    const double bottom = row->y_px + 0.5 * roi_px;
    const auto end = std::find_if(row, found.beads.end(), [&](Point bead) { return bead.y_px > bottom; });
    std::ranges::sort(row, end, {}, &Point::x_px);
    row = end;
  }
  return found;
}

FoundBeads find_beads(const ImageView& image, int roi_px, const FilterChain& filters) {
  if (filters.empty()) return find_beads(image, roi_px);
  const kernels::FilterPlan plan(filters, image.format);
  Image filtered(plan.filtered);
  make_filterer(filters, image.format, {})->apply(image, filtered.pixels());
  FoundBeads found = find_beads(filtered.view(), roi_px);
  for (Point& bead : found.beads) bead = plan.to_sensor(bead);
  return found;
}

}  // namespace beadloop
