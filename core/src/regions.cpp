#include "core/regions.hpp"

#include "core/error.hpp"

namespace beadloop {

void check_roi(int roi_px, const ImageFormat& image) {
  if (roi_px < kMinRoiPx || roi_px > kMaxRoiPx) {
    throw InputError("regions must be {} to {} px wide, not {}", kMinRoiPx, kMaxRoiPx, roi_px);
  }
  if (roi_px > image.width || roi_px > image.height) {
    throw InputError("a region of {} px does not fit in the {}x{} image", roi_px, image.width, image.height);
  }
}

void check_beads(std::span<const Point> beads, const ImageFormat& image) {
  if (beads.empty() || beads.size() > kMaxBeads) {
    throw InputError("there must be 1 to {} beads, not {}", kMaxBeads, beads.size());
  }
  for (std::size_t i = 0; i < beads.size(); ++i) {
    const auto [x, y] = beads[i];
    const bool inside = x >= -0.5 && x < image.width - 0.5 && y >= -0.5 && y < image.height - 0.5;
    if (!inside) {
      throw InputError("bead {} at ({:g}, {:g}) is outside the {}x{} image", i, x, y, image.width,
                       image.height);
    }
  }
}

}  // namespace beadloop
