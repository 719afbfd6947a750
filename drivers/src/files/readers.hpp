#pragma once

#include <memory>

#include "drivers/image_files.hpp"

namespace beadloop {

// Each throws InputError with the cause, and open_movie() adds the file's name, as it does to warnings.
/// A file that is `part_of_series` may announce frames that lie in the others.
std::unique_ptr<Movie> open_tiff(const Path& path, const MovieOptions& options, bool part_of_series);
std::unique_ptr<Movie> open_netpbm(const Path& path, const MovieOptions& options);
std::unique_ptr<Movie> open_raw(const Path& path, const MovieOptions& options);
Image read_png(const Path& path, const MovieOptions& options);
Image read_jpeg(const Path& path, const MovieOptions& options);

inline void warn_of_cut(const MovieOptions& options, std::int64_t frames,
                        std::string_view fault = "cut short") {
  if (frames == 0) throw InputError("the file is {} before the end of its first frame", fault);
  options.warn(
      fmt::format("the file is {}; reading its {} whole frame{}", fault, frames, frames == 1 ? "" : "s"));
}

}  // namespace beadloop
