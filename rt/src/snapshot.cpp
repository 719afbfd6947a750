#include "rt/snapshot.hpp"

#include <algorithm>
#include <thread>

namespace beadloop {

void Snapshot::offer(const Frame& frame, const Camera& camera, std::int64_t interval_ns) {
  // A core copies 5 to 10 bytes in a nanosecond, so this takes a tenth of the interval or less.
  constexpr std::int64_t kNsPerByte = 2;
  State wanted = State::wanted;
  if (state_.load(std::memory_order_relaxed) != wanted ||
      !state_.compare_exchange_strong(wanted, State::copying))
    return;
  const auto [left, top, width, height, step] = wish_.window;
  const int rows = wish_.window.rows();
  if (frame.complete_ns > wish_.after_ns) {
    ImageView wanted_rows = frame.image.crop(left, top, width, rows);
    wanted_rows.stride_bytes *= step;
    const std::int64_t affordable =
        interval_ns / kNsPerByte / static_cast<std::int64_t>(wanted_rows.format.row_bytes());
    const int first = wish_.next_row;
    const int count =
        wish_.at_once ? rows : static_cast<int>(std::clamp<std::int64_t>(affordable, 1, rows - first));
    copy_pixels(wanted_rows.crop(0, first, width, count), pool_[0].crop(0, first, width, count));
    if (camera.intact()) wish_.next_row += count;
  }
  state_ = wish_.next_row == rows ? State::idle : State::wanted;
}

bool Snapshot::await(const Wish& wish, std::chrono::milliseconds patience) {
  const auto end = std::chrono::steady_clock::now() + patience;
  wish_ = wish;
  for (state_ = State::wanted; state_ != State::idle;
       std::this_thread::sleep_for(std::chrono::microseconds(wish.at_once ? 200 : 2000))) {
    State wanted = State::wanted;
    if (std::chrono::steady_clock::now() > end && state_.compare_exchange_strong(wanted, State::idle))
      return false;
  }
  return true;
}

bool Snapshot::take(std::int64_t after_ns, std::chrono::milliseconds patience) {
  const ImageFormat& format = pool_.layout().format;
  return await({{0, 0, format.width, format.height}, after_ns, true}, patience);
}

std::optional<Image> Snapshot::glance(const Window& window, std::chrono::milliseconds patience) {
  if (!await({window}, patience)) return std::nullopt;
  Image image(pool_[0].crop(0, 0, window.columns(), window.rows()).format);
  with_pixel_type(pool_.layout().format.type, [&]<class Pixel>(Pixel) {
    for (int y = 0; y < window.rows(); ++y) {
      const Pixel* from = pool_[0].row<Pixel>(y);
      Pixel* to = image.pixels().row<Pixel>(y);
      for (int x = 0; x < window.columns(); ++x) to[x] = from[x * window.step];
    }
  });
  return image;
}

}  // namespace beadloop
