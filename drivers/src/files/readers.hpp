#pragma once

#include <memory>

#include "files/planes.hpp"

namespace beadloop {

// Each throws InputError with the cause, and open_movie() adds the file's name, as it does to warnings.

/// `series` is null for a file by itself. One of a series may announce frames that lie in the others.
std::unique_ptr<StoredMovie> open_tiff(const Path& path, const MovieOptions& options, PlaneNames* series);
std::unique_ptr<StoredMovie> open_netpbm(const Path& path, const MovieOptions& options);
std::unique_ptr<StoredMovie> open_npy(const Path& path, const MovieOptions& options);
std::unique_ptr<StoredMovie> open_raw(const Path& path, const MovieOptions& options);
/// Whatever FFmpeg reads. Null if it does not know the file.
std::unique_ptr<StoredMovie> open_video(const Path& path, const MovieOptions& options);

struct TiffContents {
  /// Each once.
  std::vector<Plane> planes;
  std::int64_t pages = 0;
  /// Whether its writer says what each page is of.
  bool is_labelled = false;
};
TiffContents tiff_contents(const Path& path, PlaneNames& series);

/// Saturates at the camera's bit depth, and warns of a depth that was not given.
std::unique_ptr<StoredMovie> with_bit_depth(std::unique_ptr<StoredMovie> movie, const MovieOptions& options);

Image read_png(const Path& path, const MovieOptions& options);
Image read_jpeg(const Path& path, const MovieOptions& options);

/// Another movie, with something changed.
class WrappedMovie : public StoredMovie {
 public:
  [[nodiscard]] ImageFormat format() const override { return movie->format(); }
  [[nodiscard]] std::int64_t frames() const override { return movie->frames(); }
  [[nodiscard]] std::string kind() const override { return movie->kind(); }
  [[nodiscard]] Stamp stamp() const override { return movie->stamp(); }
  [[nodiscard]] std::int64_t number_of(std::int64_t index) const override { return movie->number_of(index); }
  [[nodiscard]] int camera_bits() const override { return movie->camera_bits(); }

 protected:
  std::unique_ptr<StoredMovie> movie;
};

inline void warn_of_cut(const MovieOptions& options, std::int64_t frames,
                        std::string_view fault = "cut short") {
  if (frames == 0) throw InputError("the file is {} before the end of its first frame", fault);
  options.warn(
      fmt::format("the file is {}; reading its {} whole frame{}", fault, frames, frames == 1 ? "" : "s"));
}

}  // namespace beadloop
