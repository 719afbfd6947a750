#include "calibrate/crops.hpp"

#include <algorithm>
#include <cmath>

#include "calibrate/roundness.hpp"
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

// A marker draws the centre of the gradients up to this share of the region from the bead.
constexpr double kMaxMarkerPull = 0.3;

Crop crop_around(const ImageView& frame, Point centre, int side) {
  side = std::min({side, frame.format.width, frame.format.height});
  const int left = region_start(0, static_cast<float>(centre.x_px - 0.5), side, frame.format.width);
  const int top = region_start(0, static_cast<float>(centre.y_px - 0.5), side, frame.format.height);
  return {Image(frame.crop(left, top, side, side)), left, top, {centre}, centre};
}

/// It is `start` if there is none.
Point gradient_centre(CentreFinder& finder, const ImageView& frame, std::size_t bead, Point start,
                      float spike, float clearance_px) {
  const Symmetry seen = finder.centre_near(
      frame, bead, start, {spike, kWindowPerClearance * clearance_px, kCropTolerancePx, true});
  return seen.plausible ? seen.centre : start;
}

/// Follows one bead and its neighbours through a stack.
class Cropper {
 public:
  Cropper(const Tables& tables, const Subject& subject, const Surroundings& around)
      : index_(subject.index),
        known_(subject.centres),
        reach_px_(tables.beads[index_].reach_px),
        home_{1.0 * tables.beads[index_].home_x, 1.0 * tables.beads[index_].home_y},
        offsets_(around.neighbours(tables.job.roi)),
        last_(home_),
        bead_{.clearance_px = around.clearance_px()} {}

  void add_frame(CentreFinder& finder, const ImageView& frame) {
    if (bead_.crops.size() % kSpikePeriod == 0) spike_ = finder.spike_at(frame, last_);
    const int roi_px = finder.job().roi;
    last_ = own_centre(finder, frame);
    // Shifting a crop onto the knots of an image takes two more pixels on each side.
    Crop& crop = bead_.crops.emplace_back(crop_around(frame, last_, image_side(roi_px) + 4));
    for (const Point& offset : offsets_) {
      crop.centres.push_back(roundest_place(frame, last_ + offset, reach_within(distance_px(offset)),
                                            judged_radius_px(roi_px), last_));
    }
    if (!known_.empty())
      crop.gradient_centre = gradient_centre(finder, frame, index_, last_, spike_, bead_.clearance_px);
  }

  CroppedBead take() { return std::move(bead_); }

 private:
  [[nodiscard]] double reach_within(double clearance_px) const {
    return std::min<double>(reach_px_, kOwnShare * clearance_px);
  }

  [[nodiscard]] Point own_centre(CentreFinder& finder, const ImageView& frame) const {
    if (!known_.empty()) return known_[bead_.crops.size()];
    const double reach_px = reach_within(bead_.clearance_px);
    if (!offsets_.empty()) return roundest_place(frame, home_, reach_px, judged_radius_px(finder.job().roi));
    const Symmetry seen = finder.centre_near(
        frame, index_, last_, {spike_, kWindowPerClearance * bead_.clearance_px, kCropTolerancePx});
    return seen.plausible && distance_px(seen.centre, home_) < reach_px ? seen.centre : last_;
  }

  std::size_t index_;
  std::span<const Point> known_;
  float reach_px_;
  Point home_;
  std::vector<Point> offsets_;
  Point last_;
  float spike_ = 0;
  CroppedBead bead_;
};

/// Reads frames, and shares out the beads of each among threads.
class FrameVisitor {
 public:
  /// The movie and the tables must outlive it.
  FrameVisitor(Movie& movie, const Tables& tables, std::int64_t beads)
      : movie_(&movie), frame_(movie.format()), beads_(beads) {
    // Starting a thread costs as much as a few beads.
    const std::int64_t parts = std::clamp<std::int64_t>(beads / 8, 1, std::ssize(allowed_cpus()));
    finders_.reserve(parts);
    for (std::int64_t part = 0; part < parts; ++part) finders_.emplace_back(tables);
  }

  void visit(std::int64_t frame,
             const std::function<void(CentreFinder&, const ImageView&, std::int64_t bead)>& work) {
    if (beads_ == 0) return;
    movie_->read(frame, frame_.pixels());
    parallel_for(std::ssize(finders_), [&](std::int64_t part) {
      for (std::int64_t i = part; i < beads_; i += std::ssize(finders_))
        work(finders_[part], frame_.view(), i);
    });
  }

 private:
  Movie* movie_;
  Image frame_;
  std::int64_t beads_;
  std::vector<CentreFinder> finders_;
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

std::vector<CroppedBead> crop_beads(Movie& stack, const Tables& tables, std::span<const Subject> subjects,
                                    const ProgressFn& progress) {
  FrameVisitor frames(stack, tables, std::ssize(subjects));
  std::vector<Surroundings> surroundings;
  for (const Subject& subject : subjects) {
    const Bead& bead = tables.beads[subject.index];
    surroundings.emplace_back(subject.arm ? subject.centres[subject.centres.size() / 2]
                                          : Point{1.0 * bead.home_x, 1.0 * bead.home_y},
                              subject.arm);
  }
  for (int look = 0; look < kSurveyedFrames; ++look) {
    progress(0);
    frames.visit((stack.frames() - 1) * look / (kSurveyedFrames - 1),
                 [&](CentreFinder& finder, const ImageView& frame, std::int64_t i) {
                   const float reach_px = tables.beads[subjects[i].index].reach_px;
                   if (subjects[i].needs_close_look) {
                     surroundings[i].look_closely(frame, tables.job.roi, reach_px);
                   } else {
                     surroundings[i].look(finder, frame, subjects[i].index, reach_px);
                   }
                 });
  }

  std::vector<Cropper> croppers;
  croppers.reserve(subjects.size());
  for (std::size_t i = 0; i < subjects.size(); ++i)
    croppers.emplace_back(tables, subjects[i], surroundings[i]);
  for (std::int64_t index = 0; index < stack.frames(); ++index) {
    progress(static_cast<double>(index) / static_cast<double>(stack.frames()));
    frames.visit(index, [&](CentreFinder& finder, const ImageView& frame, std::int64_t i) {
      croppers[i].add_frame(finder, frame);
    });
  }
  std::vector<CroppedBead> beads(subjects.size());
  std::ranges::transform(croppers, beads.begin(), &Cropper::take);
  return beads;
}

int turn_crop_side(int roi_px) {
  return image_side(roi_px) + 2 * static_cast<int>(kMaxMarkerPull * roi_px);
}

std::vector<std::vector<Crop>> crop_turn(Movie& film, const Tables& tables,
                                         std::span<const TurningSubject> subjects, std::int64_t max_frames) {
  FrameVisitor frames(film, tables, std::ssize(subjects));
  std::vector<std::vector<Crop>> crops(subjects.size());
  const std::int64_t count = std::min(film.frames(), max_frames);
  for (std::int64_t index = 0; index < count; ++index) {
    frames.visit(index * film.frames() / count,
                 [&](CentreFinder& finder, const ImageView& frame, std::int64_t i) {
                   const auto& [bead, home, clearance_px] = subjects[i];
                   // Starting at home each time, one bad frame cannot lead it away.
                   const Point centre =
                       gradient_centre(finder, frame, bead, home, finder.spike_at(frame, home), clearance_px);
                   crops[i].push_back(crop_around(frame, centre, turn_crop_side(tables.job.roi)));
                 });
  }
  return crops;
}

}  // namespace beadloop::calibrating
