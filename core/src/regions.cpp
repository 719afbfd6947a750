#include "core/regions.hpp"

#include "core/error.hpp"

namespace beadloop {

void check_roi(int roi_px, const ImageFormat& image) {
  check_setting(kRoiSetting, roi_px);
  if (roi_px > image.width || roi_px > image.height) {
    throw InputError("a region of {} px does not fit in the {}x{} image", roi_px, image.width, image.height);
  }
}

bool lies_in(const Point& place, const ImageFormat& image) {
  return place.x_px >= -0.5 && place.x_px < image.width - 0.5 && place.y_px >= -0.5 &&
         place.y_px < image.height - 0.5;
}

void check_bead_count(std::int64_t count) {
  if (count < 1 || count > kMaxBeads)
    throw InputError("there must be 1 to {} beads, not {}", kMaxBeads, count);
}

void check_beads(std::span<const Point> beads, const ImageFormat& image) {
  check_bead_count(std::ssize(beads));
  for (std::size_t i = 0; i < beads.size(); ++i) {
    const auto [x, y] = beads[i];
    if (!lies_in(beads[i], image)) {
      throw InputError("bead {} at ({:g}, {:g}) is outside the {}x{} image", i, x, y, image.width,
                       image.height);
    }
  }
}

}  // namespace beadloop
