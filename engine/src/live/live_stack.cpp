#include "engine/live/live_stack.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "calibration/calibrate.hpp"
#include "core/nearby.hpp"
#include "formats/recording.hpp"
#include "rt/patches.hpp"

namespace beadloop {
namespace {

// The first frame of one plane in so many is kept whole and searched for neighbours, which some heights hide.
constexpr int kPlanesPerSurvey = 8;
constexpr int kMaxSurveys = 8;
// What is kept on each side of a learnt image, in regions. It allows for a bead that the tracker has missed
// for a moment, and for what a filter would draw in from the older pixels around.
constexpr double kMargin = 0.125;
constexpr double kFilteredMargin = 0.5;

}  // namespace

void LiveStack::look_for_neighbours(const RunSetup& setup) {
  std::vector<std::uint32_t> ids;
  std::vector<Point> places;
  for (const TrackedBead& bead : setup.beads) {
    if (!lies_in(bead.start, format())) continue;
    ids.push_back(bead.id);
    places.push_back(bead.start);
  }
  if (places.empty()) return;
  const int widest_px = std::min({kMaxRoiPx, format().width, format().height});
  const int roi_px = std::min(std::max(static_cast<int>(setup.sensor_roi_px()), kMinRoiPx), widest_px);
  const std::vector<std::vector<Point>> found = neighbours_in(frame_.view(), places, roi_px);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    std::vector<Point>& known = neighbours_[ids[i]];
    for (const Point& way : found[i]) {
      const auto is_same = [&](const Point& other) {
        return std::hypot(other.x_px - way.x_px, other.y_px - way.y_px) < kRegionSlack * roi_px;
      };
      if (std::ranges::none_of(known, is_same)) known.push_back(way);
    }
  }
}

std::vector<PatchBox> LiveStack::regions_of(const RunSetup& setup) const {
  const Calibration& calibration = *setup.calibration;
  const double margin =
      std::ranges::all_of(calibration.filters, &Filter::is_local) ? kMargin : kFilteredMargin;
  const auto side = static_cast<int>((image_side(calibration.roi_px) + 2 * margin * calibration.roi_px) /
                                     scale_of(calibration.filters));
  const ImageFormat image = format();
  const int width = std::min(side, image.width);
  const int height = std::min(side, image.height);
  std::vector<PatchBox> boxes;
  std::size_t bytes = 0;
  const auto add = [&](const Point& centre) {
    bytes += boxes
                 .emplace_back(PatchBox{
                     std::clamp(static_cast<int>(centre.x_px) + 1 - width / 2, 0, image.width - width),
                     std::clamp(static_cast<int>(centre.y_px) + 1 - height / 2, 0, image.height - height),
                     width, height})
                 .stored_bytes(image.type);
  };
  Nearby listed(kRegionSlack * setup.sensor_roi_px());
  for (const TrackedBead& bead : setup.beads) listed.add(bead.start, bead.id);
  for (const TrackedBead& bead : setup.beads) {
    add(bead.start);
    const auto others = neighbours_.find(bead.id);
    if (others == neighbours_.end()) continue;
    for (const Point& way : others->second) {
      if (!listed.nearest(bead.start + way)) add(bead.start + way);
    }
  }
  return bytes < image.bytes() ? boxes : std::vector<PatchBox>();
}

void LiveStack::add_frame(double z_um, const RunSetup& setup, bool whole) {
  std::vector<PatchBox> boxes = whole ? std::vector<PatchBox>() : regions_of(setup);
  Entry entry{z_um, bytes(), 0, entries_.size(), kLastBeadId};
  if (boxes.empty()) {
    boxes.push_back({0, 0, format().width, format().height});
  } else {
    entry.background = entries_.back().background;
    entry.last_id = setup.beads.back().id;
  }
  for (const PatchBox& box : boxes) {
    patches_.resize(entry.bytes + box.stored_bytes(format().type));
    entry.bytes += write_patch(frame_.view(), box, &patches_[entry.bytes]);
  }
  errno = ENOSPC;
  if (pwrite(fileno(file_.get()), patches_.data(), entry.bytes, static_cast<off_t>(entry.offset)) !=
      static_cast<ssize_t>(entry.bytes))
    throw std::system_error(errno, std::generic_category(), "storing the focus stack");
  entries_.push_back(entry);
}

void LiveStack::add_plane(double z_um, int frames, const TakeFn& take) {
  const std::size_t before = entries_.size();
  try {
    for (int frame = 0; frame < frames; ++frame) {
      const RunSetup setup = take(frame_.pixels());
      const bool is_survey =
          frame == 0 && planes_ % kPlanesPerSurvey == 0 && planes_ < kPlanesPerSurvey * kMaxSurveys;
      if (is_survey && !regions_of(setup).empty()) look_for_neighbours(setup);
      add_frame(z_um, setup, is_survey);
    }
  } catch (...) {
    entries_.resize(before);
    throw;
  }
  ++planes_;
  last_plane_frames_ = frames;
}

void LiveStack::average_last_height_with(double z_um) {
  for (Entry& entry : std::span(entries_).last(last_plane_frames_)) entry.z_um = (entry.z_um + z_um) / 2;
}

std::vector<double> LiveStack::heights() const {
  std::vector<double> z_um(entries_.size());
  std::ranges::transform(entries_, z_um.begin(), &Entry::z_um);
  return z_um;
}

bool LiveStack::shows(std::uint32_t id) const {
  return std::ranges::all_of(entries_, [&](const Entry& entry) { return id <= entry.last_id; });
}

void LiveStack::paste(const Entry& entry, const MutableImageView& into) {
  patches_.resize(entry.bytes);
  if (pread(fileno(file_.get()), patches_.data(), entry.bytes, static_cast<off_t>(entry.offset)) !=
      static_cast<ssize_t>(entry.bytes))
    throw std::system_error(errno, std::generic_category(), "reading the focus stack");
  paste_patches(patches_, into);
}

void LiveStack::read(std::int64_t index, const MutableImageView& into) {
  const Entry& entry = entries_[index];
  if (std::cmp_not_equal(entry.background, index)) {
    if (background_index_ != entry.background) {
      background_index_.reset();
      paste(entries_[entry.background], background_.pixels());
      background_index_ = entry.background;
    }
    copy_pixels(background_.view(), into);
  }
  paste(entry, into);
}

}  // namespace beadloop
