#include "rt/patches.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace beadloop {
namespace {

/// A search for a bead with a marker tries it all round the centre of its gradients.
float search_reach_px(const RunSetup& setup) {
  float most = 0;
  for (const TrackedBead& bead : setup.beads) {
    if (!bead.has_angle()) continue;
    const std::vector<float>& centres = bead.calibration->models[bead.model].turning.centre_px;
    for (std::size_t i = 0; i < centres.size(); i += 2)
      most = std::max(most, 2 * std::hypot(centres[i], centres[i + 1]));
  }
  return most;
}

/// A region may lie a sixteenth of its width off its bead, and a masked pixel reads its neighbours.
int reach_for(const RunSetup& setup) {
  const Calibration& calibration = *setup.calibration;
  if (!std::ranges::all_of(calibration.filters, &Filter::is_local)) return 0;
  return static_cast<int>(std::ceil((calibration.roi_px * 9.0 / 16 + 3 + search_reach_px(setup)) /
                                    scale_of(calibration.filters)));
}

}  // namespace

std::size_t write_patch(const ImageView& frame, const PatchBox& box, std::byte* to) {
  const ImageView pixels = frame.crop(box.left, box.top, box.width, box.height);
  const std::size_t stored = box.stored_bytes(frame.format.type);
  std::memset(to + stored - 8, 0, 8);
  std::memcpy(to, &box, sizeof box);
  copy_pixels(pixels, {to + sizeof box, pixels.format, pixels.format.row_bytes()});
  return stored;
}

PatchCutter::PatchCutter(const RunSetup& setup) : reach_px_(reach_for(setup)) {
  const std::size_t beads = setup.beads.size();
  const PixelType type = setup.format.type;
  const std::size_t whole = PatchBox{0, 0, setup.format.width, setup.format.height}.stored_bytes(type);
  if (beads * PatchBox{0, 0, 2 * reach_px_, 2 * reach_px_}.stored_bytes(type) >= whole) reach_px_ = 0;
  most_bytes_ = reach_px_ == 0 ? whole
                               : (beads + std::min(beads, kMaxProbes)) *
                                     PatchBox{0, 0, 3 * reach_px_, 3 * reach_px_}.stored_bytes(type);
}

std::size_t PatchCutter::cut(const ImageView& frame, std::span<const Look> looks, std::byte* to) const {
  std::size_t bytes = 0;
  const auto add = [&](const PatchBox& box) { bytes += write_patch(frame, box, to + bytes); };
  // The tracker starts where the bead was and ends where it is. At the image's edge its region moves inwards.
  const auto span = [&](double from, double now, int size) {
    const double near = std::clamp(from, now - reach_px_ + 1, now + reach_px_ - 1);
    const int length = std::min(2 * reach_px_ + static_cast<int>(std::abs(now - near)) + 1, size);
    return std::pair(std::clamp(static_cast<int>(std::min(now, near)) + 1 - reach_px_, 0, size - length),
                     length);
  };
  if (reach_px_ == 0) {
    add({0, 0, frame.format.width, frame.format.height});
    return bytes;
  }
  for (const Look& look : looks) {
    const auto [left, width] = span(look.from.x_px, look.to.x_px, frame.format.width);
    const auto [top, height] = span(look.from.y_px, look.to.y_px, frame.format.height);
    add({left, top, width, height});
  }
  return bytes;
}

}  // namespace beadloop
