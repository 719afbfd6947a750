#include "calibration/find.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/median.hpp"
#include "core/parallel.hpp"
#include "core/regions.hpp"
#include "filters/plan.hpp"
#include "find/appraisal.hpp"
#include "find/centres.hpp"
#include "kernels/filterer.hpp"

namespace beadloop {
namespace {

using calibrating::Appraisal;

// Shares of a region: the radius that is appraised, the distance within which two centres are one object, and
// the room that a bead needs to the image's edge.
constexpr double kAppraisedShare = 0.46;
constexpr double kSameObjectShare = 0.25;
constexpr double kEdgeShare = 0.4;
// The least that a bead has of each. The slopes of a doublet, or of a bead in focus, still point at its
// centre.
constexpr double kMinSymmetry = 0.5;
constexpr double kMinSignificance = 15;
constexpr double kMinStrength = 0.4;
// Dust is round too, but has less than this share of a typical bead's merit.
constexpr double kMinShareOfTypical = 0.45;
// A doublet is this much more oval than the typical bead, which the optics may make oval too.
constexpr double kDoubletOvality = 0.22;
// Suggested sizes are multiples of this, which fill the widest vector.
constexpr int kRoiStepPx = 16;
constexpr int kMinSuggestedRoiPx = 32;

double merit(const Appraisal& object) {
  return object.strength * object.symmetry * object.symmetry;
}

/// The merit that half of all the objects' squared merit exceeds, which neither many specks nor one bright
/// clump can move far.
double typical_merit(const std::vector<Appraisal>& best_first) {
  const auto weight = [](const Appraisal& object) { return merit(object) * merit(object); };
  double remaining =
      0.5 * std::transform_reduce(best_first.begin(), best_first.end(), 0.0, std::plus<>(), weight);
  for (const Appraisal& object : best_first) {
    remaining -= weight(object);
    if (remaining <= 0) return merit(object);
  }
  return 0;
}

bool is_near(Point a, Point b, double distance_px) {
  return std::hypot(a.x_px - b.x_px, a.y_px - b.y_px) < distance_px;
}

/// The best first, and with those at the edge.
std::vector<Appraisal> beads_in(const std::vector<float>& pixels, const ImageFormat& format, int roi_px) {
  const double radius_px = kAppraisedShare * roi_px;
  const std::vector<Point> centres = calibrating::centres_of_slopes(pixels, format, radius_px);
  std::vector<Appraisal> objects(centres.size());
  parallel_for(std::ssize(centres), [&](std::int64_t i) {
    objects[i] = calibrating::appraise(pixels, format, centres[i], radius_px);
  });
  std::erase_if(objects, [](const Appraisal& object) {
    return !(object.symmetry > kMinSymmetry && object.significance > kMinSignificance &&
             object.strength > kMinStrength);
  });
  std::ranges::sort(objects, std::greater<>(), merit);
  const double least = kMinShareOfTypical * typical_merit(objects);
  std::vector<Appraisal> beads;
  for (const Appraisal& object : objects) {
    const auto is_same = [&](const Appraisal& bead) {
      return is_near(bead.centre, object.centre, kSameObjectShare * roi_px);
    };
    if (merit(object) >= least && std::ranges::none_of(beads, is_same)) beads.push_back(object);
  }
  return beads;
}

// Sweeps down the image, taking as one row the beads within half a region of its first.
void sort_for_reading(std::vector<FoundBead>& beads, int roi_px) {
  std::ranges::sort(beads, {}, &Point::y_px);
  for (auto row = beads.begin(); row != beads.end();) {
    const double bottom = row->y_px + 0.5 * roi_px;
    const auto end = std::find_if(row, beads.end(), [&](const Point& bead) { return bead.y_px > bottom; });
    std::ranges::sort(row, end, {}, &Point::x_px);
    row = end;
  }
}

Image after_filters(const ImageView& image, const FilterChain& filters) {
  Image result(kernels::FilterPlan(filters, image.format).filtered);
  make_filterer(filters, image.format, {})->apply(image, result.pixels());
  return result;
}

}  // namespace

FoundBeads find_beads(const ImageView& image, int roi_px) {
  const ImageFormat& format = image.format;
  check_roi(roi_px, format);
  const std::vector<Appraisal> beads = beads_in(to_floats(image), format, roi_px);
  std::vector<double> ovalities(beads.size());
  std::ranges::transform(beads, ovalities.begin(), &Appraisal::ovality);
  const double usual_ovality = beads.size() > 2 ? median(std::move(ovalities)) : 0;
  FoundBeads found;
  for (const Appraisal& bead : beads) {
    const Point at = bead.centre;
    const double room = std::min({at.x_px, at.y_px, format.width - 1 - at.x_px, format.height - 1 - at.y_px});
    if (room <= kEdgeShare * roi_px) {
      ++found.at_edge;
      continue;
    }
    const bool close = std::ranges::any_of(
        beads, [&](const Appraisal& other) { return &other != &bead && is_near(other.centre, at, roi_px); });
    found.beads.push_back({at, bead.roundness, bead.ovality > usual_ovality + kDoubletOvality, close});
  }
  sort_for_reading(found.beads, roi_px);
  return found;
}

FoundBeads find_beads(const ImageView& image, int roi_px, const FilterChain& filters) {
  if (filters.empty()) return find_beads(image, roi_px);
  const kernels::FilterPlan plan(filters, image.format);
  FoundBeads found = find_beads(after_filters(image, filters).view(), roi_px);
  for (Point& bead : found.beads) bead = plan.to_sensor(bead);
  return found;
}

int suggest_roi(const ImageView& image, const FilterChain& filters) {
  if (!filters.empty()) return suggest_roi(after_filters(image, filters).view());
  const ImageFormat& format = image.format;
  check_roi(kMinRoiPx, format);
  const int largest = std::min({format.width, format.height, kMaxRoiPx});
  const std::vector<float> pixels = to_floats(image);
  // Any size finds beads that are up to twice as large or small. The best finds the most merit.
  std::vector<Appraisal> beads;
  int size = std::min(kMinSuggestedRoiPx, largest);
  double most = 0;
  for (int trial = size; trial <= largest; trial *= 2) {
    std::vector<Appraisal> found = beads_in(pixels, format, trial);
    const double sum = std::transform_reduce(found.begin(), found.end(), 0.0, std::plus<>(), merit);
    if (sum <= most) continue;
    most = sum;
    size = trial;
    beads = std::move(found);
  }
  std::vector<double> extents_px(beads.size());
  parallel_for(std::ssize(beads), [&](std::int64_t i) {
    extents_px[i] = calibrating::appraise(pixels, format, beads[i].centre, size).extent_px;
  });
  const auto steps =
      static_cast<int>(std::ceil(median(std::move(extents_px)) / kAppraisedShare / kRoiStepPx));
  return std::min(std::max(steps * kRoiStepPx, kMinSuggestedRoiPx), largest);
}

}  // namespace beadloop
