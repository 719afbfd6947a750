#pragma once

#include <optional>

#include "rt/loop.hpp"

namespace beadloop {

/// A part of the image, and every how many pixels of it are wanted.
struct Window {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
  int step = 1;

  [[nodiscard]] int rows() const { return (height + step - 1) / step; }
  [[nodiscard]] int columns() const { return (width + step - 1) / step; }
};

/// For an errand: copies the frame if it was complete after this time, and returns whether it has a whole
/// one.
bool copy_frame(const Loop::Pause& pause, std::int64_t after_ns, const MutableImageView& into);

/// A picture for people, which may come from several frames so as to delay none. The window must lie in the
/// image. Nothing if the frames do not come in time.
std::optional<Image> glance(Loop& loop, const ImageFormat& frames, const Window& window,
                            Loop::Deadline deadline);

}  // namespace beadloop
