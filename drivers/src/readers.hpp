#pragma once

#include <memory>

#include "core/files.hpp"
#include "core/movie.hpp"

namespace beadloop {

// Each throws InputError with the cause; open_movie() adds the file's name.
std::unique_ptr<Movie> open_tiff(const Path& path);
std::unique_ptr<Movie> open_pgm(const Path& path);
Image read_png(const Path& path);
Image read_jpeg(const Path& path);

inline constexpr std::uint32_t kMostSidePx = 32'000;

/// Refuses a size that no camera has, before anything is allocated for it.
inline void check_image_size(std::uint64_t width, std::uint64_t height) {
  if (width < 1 || height < 1 || width > kMostSidePx || height > kMostSidePx) {
    throw InputError("the image is {}x{}, but each side must be 1 to {} px", width, height, kMostSidePx);
  }
}

}  // namespace beadloop
