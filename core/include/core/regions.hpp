#pragma once

#include <span>

#include "core/image.hpp"
#include "core/position.hpp"
#include "core/setting.hpp"

namespace beadloop {

inline constexpr int kMinRoiPx = 16;
inline constexpr int kMaxRoiPx = 256;
inline constexpr Setting kRoiSetting{"roi", kMinRoiPx, kMaxRoiPx,
                                     "The width of the square region around each bead, in px"};
inline constexpr int kMaxBeads = 10'000;
/// Entries of a list that are this close name the same bead twice.
inline constexpr float kSameBeadPx = 4;

/// Throws InputError unless the size is supported and one region fits in the image.
void check_roi(int roi_px, const ImageFormat& image);

bool lies_in(const Point& place, const ImageFormat& image);

/// Throws InputError unless so many can be tracked.
void check_bead_count(std::int64_t count);

/// The same, and unless each lies in the image.
void check_beads(std::span<const Point> beads, const ImageFormat& image);

}  // namespace beadloop
