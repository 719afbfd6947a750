#pragma once

#include <map>

#include "files/planes.hpp"
#include "files/tiff_handle.hpp"

namespace beadloop {

/// What ImageJ, tifffile, OME and Micro-Manager say about the pages of a stack.
class TiffLabels {
 public:
  /// From the first page of the file at `path`.
  TiffLabels(TIFF* tiff, const Path& path);

  /// Micro-Manager labels each page, so `tiff` is at that page unless the file has just one.
  [[nodiscard]] Plane plane_of(TIFF* tiff, std::int64_t page) const;

  /// How many pages the file should have, or 0.
  [[nodiscard]] std::int64_t announced() const { return announced_; }
  /// Whether more pages are said to lie in other files.
  [[nodiscard]] bool continues() const { return continues_; }
  /// Whether its writer puts all pixels in a row, where it can.
  [[nodiscard]] bool may_be_contiguous() const { return contiguous_; }

 private:
  /// Pages in which the channel changes every `step`.
  struct Run {
    int position = 0;
    std::int64_t channels = 1;
    std::int64_t step = 1;
    /// Which of its image's planes the first page is.
    std::int64_t first = 0;
  };

  void read_shape(TIFF* tiff, std::string_view json);
  void read_ome(const char* text, const Path& path);

  /// By their first page.
  std::map<std::int64_t, Run> runs_{{0, {}}};
  std::int64_t announced_ = 0;
  bool continues_ = false;
  bool contiguous_ = false;
};

}  // namespace beadloop
