#include "calibrate/crops.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/cpu/cpu_team.hpp"
#include "core/median.hpp"
#include "fit_tables.hpp"

namespace beadloop::kernels {
namespace {

double distance_px(Point a, Point b) {
  return std::hypot(a.x_px - b.x_px, a.y_px - b.y_px);
}

/// A pixel's standard deviation, from the median difference across 2x2 blocks.
float noise_of(const ImageView& region) {
  const std::vector<float> pixels = to_floats(region);
  const std::size_t width = region.format.width;
  std::vector<float> differences;
  for (std::size_t i = 0; i + width + 1 < pixels.size(); i += 3) {
    const float difference = std::abs(pixels[i] - pixels[i + 1] - pixels[i + width] + pixels[i + width + 1]);
    if (difference > 0) differences.push_back(difference);
  }
  return median(std::move(differences)) / (2 * 0.6745F);
}

class Cropper {
 public:
  explicit Cropper(const Tables& tables) : tables_(&tables), workspace_(tables) {}

  /// `look_around` also updates the clearance.
  void add_frame(const ImageView& frame, std::size_t index, bool look_around, CroppedBead& bead) {
    const Bead& listed = tables_->beads[index];
    const Point home{static_cast<double>(listed.home_x), static_cast<double>(listed.home_y)};
    Point last = home;
    if (!bead.crops.empty()) {
      const Crop& crop = bead.crops.back();
      last = {crop.left + crop.centre.x_px, crop.top + crop.centre.y_px};
    }
    // Smoothing leaves no pixel that stands out alone.
    const float spike =
        tables_->job.grain > 1 ? 0 : kSpikePerNoise * noise_of(crop_at(frame, last).pixels.view());
    if (look_around) bead.clearance_px = std::min(bead.clearance_px, clearance_px(frame, index, last, spike));
    const Symmetry own = cpu_.centre(*tables_, index, frame, last,
                                     {spike, kWindowPerClearance * bead.clearance_px}, workspace_);
    const bool found =
        own.plausible && distance_px(own.centre, home) < std::min(listed.reach_px, 0.4F * bead.clearance_px);
    bead.crops.push_back(crop_at(frame, found ? own.centre : last));
  }

 private:
  /// Whatever the search for a lost bead could take for it, the same search finds here.
  float clearance_px(const ImageView& frame, std::size_t index, Point place, float spike) {
    const auto roi_px = static_cast<float>(tables_->job.roi);
    std::vector<Symmetry> found;
    const auto look = [&](Point start, float window_px) {
      const Symmetry seen = cpu_.centre(*tables_, index, frame, start, {spike, window_px}, workspace_);
      if (seen.certain) found.push_back(seen);
    };
    // Two beads within one wide window look like one.
    const float narrow_px = 0.28F * roi_px;
    look(place, narrow_px);
    look(place, roi_px);
    for (const auto& [away, window_px] : {std::pair(0.4, narrow_px), {0.5, roi_px}, {0.9, roi_px}}) {
      for (int i = 0; i < 12; ++i) {
        const double angle = std::numbers::pi / 6 * i;
        look({place.x_px + away * roi_px * std::cos(angle), place.y_px + away * roi_px * std::sin(angle)},
             window_px);
      }
    }
    float nearest_px = std::numeric_limits<float>::infinity();
    if (found.empty()) return nearest_px;
    const Symmetry own =
        std::ranges::min(found, {}, [&](const Symmetry& s) { return distance_px(s.centre, place); });
    for (const Symmetry& other : found) {
      const auto apart_px = static_cast<float>(distance_px(other.centre, own.centre));
      if (other.strength > 0.1F * own.strength && apart_px > 0.2F * roi_px)
        nearest_px = std::min(nearest_px, apart_px);
    }
    return nearest_px;
  }

  [[nodiscard]] Crop crop_at(const ImageView& frame, Point centre) const {
    const Job& job = tables_->job;
    const int left = region_start(0, static_cast<float>(centre.x_px), job.roi, job.width);
    const int top = region_start(0, static_cast<float>(centre.y_px), job.roi, job.height);
    return {
        Image(frame.crop(left, top, job.roi, job.roi)), left, top, {centre.x_px - left, centre.y_px - top}};
  }

  const Tables* tables_;
  CpuKernels cpu_ = best_cpu_kernels();
  Workspace workspace_;
};

}  // namespace

std::vector<CroppedBead> crop_beads(Movie& stack, const Tables& tables, std::size_t first, std::size_t end,
                                    const ProgressFn& progress) {
  Cropper cropper(tables);
  Image frame(stack.format());
  std::vector<CroppedBead> beads(end - first);
  for (std::int64_t index = 0; index < stack.frames(); ++index) {
    progress(static_cast<double>(index) / static_cast<double>(stack.frames()));
    stack.read(index, frame.pixels());
    const bool look_around = index % std::max<std::int64_t>((stack.frames() - 1) / 8, 1) == 0;
    for (std::size_t bead = first; bead < end; ++bead)
      cropper.add_frame(frame.view(), bead, look_around, beads[bead - first]);
  }
  return beads;
}

}  // namespace beadloop::kernels
