#pragma once

#include <cstddef>
#include <utility>

namespace beadloop::kernels {

/// Fetches the next bead's rows a few at a time, so that memory works while this bead is fitted.
struct Prefetcher {
  static constexpr std::size_t kLineBytes = 64;

  struct Rows {
    const std::byte* row = nullptr;
    std::size_t stride_bytes = 0;
    std::size_t row_bytes = 0;

    [[gnu::always_inline]] void fetch_next() {
      if (row == nullptr) return;
      for (std::size_t at = 0; at < row_bytes; at += kLineBytes) __builtin_prefetch(row + at, 0, 2);
      __builtin_prefetch(row + row_bytes - 1, 0, 2);
      row += stride_bytes;
    }
  };
  Rows pixels;
  int rows = 0;
  /// The filters' gains or offsets for those pixels, if any.
  Rows map;
  /// The gains that the fit has learnt for them, if any.
  Rows gains;

  /// The planes of its template, which are fetched a line for each row that a pass visits.
  const std::byte* planes = nullptr;
  const std::byte* planes_end = nullptr;

  /// Where the next so many lines of those start. Once all are fetched it is `cached`, which spares a branch.
  [[gnu::always_inline]] const std::byte* take_lines(int count, const void* cached) {
    if (planes >= planes_end) return static_cast<const std::byte*>(cached);
    return std::exchange(planes, planes + count * kLineBytes);
  }

  [[gnu::always_inline]] void advance(int count) {
    for (int i = 0; i < count && rows > 0; ++i, --rows) {
      pixels.fetch_next();
      map.fetch_next();
      gains.fetch_next();
    }
  }
};

}  // namespace beadloop::kernels
