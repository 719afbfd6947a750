#include "calibrate/crops.hpp"

#include <algorithm>
#include <cmath>

#include "calibrate/surroundings.hpp"
#include "kernel_names.hpp"
#include "templates/fit_tables.hpp"

namespace beadloop::calibrating {
namespace {

// So many frames, spread over the stack, are searched for other beads.
constexpr int kSurveyedFrames = 7;
// The first fit does the rest.
constexpr float kCropTolerancePx = 0.1F;
// A centre that is further from its place than this share of the way to the next bead may be that one's.
constexpr float kOwnShare = 0.4F;
// The noise changes so slowly that it is measured in one frame of so many.
constexpr int kSpikePeriod = 8;

/// Follows one bead and its neighbours through a stack.
class Cropper {
 public:
  Cropper(const Tables& tables, std::size_t index, const Surroundings& around)
      : index_(index),
        reach_px_(tables.beads[index].reach_px),
        home_{1.0 * tables.beads[index].home_x, 1.0 * tables.beads[index].home_y},
        offsets_(around.neighbours(tables.job.roi)),
        last_(home_),
        bead_{.clearance_px = around.clearance_px()} {}

  void add_frame(CentreFinder& finder, const ImageView& frame) {
    if (bead_.crops.size() % kSpikePeriod == 0) spike_ = finder.spike_at(frame, last_);
    const auto centre_near = [&](Point start, Point place, float clearance_px) {
      const Symmetry seen = finder.centre_near(
          frame, index_, start, {spike_, kWindowPerClearance * clearance_px, kCropTolerancePx});
      const bool found =
          seen.plausible && distance_px(seen.centre, place) < std::min(reach_px_, kOwnShare * clearance_px);
      return found ? seen.centre : start;
    };
    last_ = centre_near(last_, home_, bead_.clearance_px);
    std::vector<Point> centres{last_};
    for (const Point& offset : offsets_) {
      const Point usual{last_.x_px + offset.x_px, last_.y_px + offset.y_px};
      centres.push_back(centre_near(usual, usual, static_cast<float>(distance_px(offset))));
    }
    // Shifting a crop onto the knots of an image takes two more pixels on each side.
    const Job& job = finder.job();
    const int side = std::min({image_side(job.roi) + 4, job.width, job.height});
    const int left = region_start(0, static_cast<float>(last_.x_px - 0.5), side, job.width);
    const int top = region_start(0, static_cast<float>(last_.y_px - 0.5), side, job.height);
    bead_.crops.push_back({Image(frame.crop(left, top, side, side)), left, top, std::move(centres)});
  }

  CroppedBead take() { return std::move(bead_); }

 private:
  std::size_t index_;
  float reach_px_;
  Point home_;
  std::vector<Point> offsets_;
  Point last_;
  float spike_ = 0;
  CroppedBead bead_;
};

}  // namespace

float brightest_feature(const ImageView& crop) {
  return with_pixel_type(crop.format.type, [&]<class Pixel>(Pixel) {
    Pixel brightest = std::numeric_limits<Pixel>::lowest();
    for (int y = 1; y < crop.format.height; ++y) {
      const Pixel* above = crop.row<Pixel>(y - 1);
      const Pixel* row = crop.row<Pixel>(y);
      for (int x = 0; x < crop.format.width; ++x) brightest = std::max(brightest, std::min(above[x], row[x]));
    }
    return static_cast<float>(brightest);
  });
}

std::vector<CroppedBead> crop_beads(Movie& stack, const Tables& tables, std::size_t first, std::size_t end,
                                    const ProgressFn& progress) {
  Image frame(stack.format());
  const auto count = static_cast<std::int64_t>(end - first);
  // Each part of the beads is one thread's work in a frame. Starting a thread costs as much as a few beads.
  const std::int64_t parts = std::clamp<std::int64_t>(count / 8, 1, std::ssize(allowed_cpus()));
  std::vector<CentreFinder> finders;
  finders.reserve(parts);
  for (std::int64_t part = 0; part < parts; ++part) finders.emplace_back(tables);
  const auto for_each_bead = [&](std::int64_t frame_index, const auto& visit) {
    stack.read(frame_index, frame.pixels());
    parallel_for(parts, [&](std::int64_t part) {
      for (std::int64_t i = part; i < count; i += parts) visit(finders[part], i);
    });
  };

  std::vector<Surroundings> surroundings;
  for (const Bead& bead : std::span(tables.beads).subspan(first, count))
    surroundings.emplace_back(Point{1.0 * bead.home_x, 1.0 * bead.home_y});
  for (int look = 0; look < kSurveyedFrames; ++look) {
    progress(0);
    for_each_bead((stack.frames() - 1) * look / (kSurveyedFrames - 1),
                  [&](CentreFinder& finder, std::int64_t i) {
                    surroundings[i].look(finder, frame.view(), first + i, tables.beads[first + i].reach_px);
                  });
  }

  std::vector<Cropper> croppers;
  croppers.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) croppers.emplace_back(tables, first + i, surroundings[i]);
  for (std::int64_t index = 0; index < stack.frames(); ++index) {
    progress(static_cast<double>(index) / static_cast<double>(stack.frames()));
    for_each_bead(index,
                  [&](CentreFinder& finder, std::int64_t i) { croppers[i].add_frame(finder, frame.view()); });
  }
  std::vector<CroppedBead> beads(count);
  std::ranges::transform(croppers, beads.begin(), &Cropper::take);
  return beads;
}

}  // namespace beadloop::calibrating
