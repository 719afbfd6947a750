#include "find/centres.hpp"

#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"
#include "find/slopes.hpp"

namespace beadloop::calibrating {
namespace {

// Slopes are summed over cells, of which at least so many span the radius. That bounds the time.
constexpr double kCellsPerRadius = 14.7;
// A place that less than this share of the slopes' energy points at is not worth appraising.
constexpr float kMinRadialShare = 0.1F;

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
      const Eigen::Vector2f slope = slope_at(&pixels[y * w + x], w);
      const float gx = slope.x();
      const float gy = slope.y();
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
      if (peak < kMinRadialShare * energy) continue;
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

}  // namespace

std::vector<Point> centres_of_slopes(const std::vector<float>& pixels, const ImageFormat& format,
                                     double radius_px) {
  const int cell_px = std::max(static_cast<int>(radius_px / kCellsPerRadius), 1);
  const int radius = static_cast<int>(radius_px / cell_px);
  const Orientations field = orientations_of(pixels, format, cell_px, radius);
  return peaks_of(field, radial_excess(field, radius), radius);
}

}  // namespace beadloop::calibrating
