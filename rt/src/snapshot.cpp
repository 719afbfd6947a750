#include "rt/snapshot.hpp"

#include <algorithm>

namespace beadloop {

bool copy_frame(const Loop::Pause& pause, std::int64_t after_ns, const MutableImageView& into) {
  if (pause.frame == nullptr || pause.frame->complete_ns <= after_ns) return false;
  copy_pixels(pause.frame->image, into);
  return pause.camera->intact();
}

std::optional<Image> glance(Loop& loop, const ImageFormat& frames, const Window& window,
                            Loop::Deadline deadline) {
  // A core copies 5 to 10 bytes in a nanosecond, so this takes a tenth of the interval or less.
  constexpr std::int64_t kNsPerByte = 2;
  const int rows = window.rows();
  Image whole_rows(ImageFormat{window.width, rows, frames.type, frames.full_scale});
  int next = 0;
  const auto copy_some_rows = [&](const Loop::Pause& pause) {
    if (pause.frame == nullptr) return false;
    ImageView wanted = pause.frame->image.crop(window.left, window.top, window.width, rows);
    wanted.stride_bytes *= window.step;
    const std::int64_t affordable =
        pause.interval_ns / kNsPerByte / static_cast<std::int64_t>(wanted.format.row_bytes());
    const auto count = static_cast<int>(std::clamp<std::int64_t>(affordable, 1, rows - next));
    copy_pixels(wanted.crop(0, next, window.width, count),
                whole_rows.pixels().crop(0, next, window.width, count));
    if (pause.camera->intact()) next += count;
    return next == rows;
  };
  if (!loop.run_errand(Loop::ErrandKind::picture, copy_some_rows, deadline)) return std::nullopt;
  Image image(ImageFormat{window.columns(), rows, frames.type, frames.full_scale});
  with_pixel_type(frames.type, [&]<class Pixel>(Pixel) {
    for (int y = 0; y < rows; ++y) {
      const Pixel* from = whole_rows.view().row<Pixel>(y);
      Pixel* to = image.pixels().row<Pixel>(y);
      for (int x = 0; x < window.columns(); ++x) to[x] = from[x * window.step];
    }
  });
  return image;
}

}  // namespace beadloop
