#pragma once

#include <map>

#include "files/planes.hpp"
#include "files/tiff_handle.hpp"

namespace beadloop {

/// What ImageJ, tifffile, OME and Micro-Manager say about the pages of a stack.
class TiffLabels {
 public:
  /// From the first page of the file at `path`. The names must outlive it.
  TiffLabels(TIFF* tiff, const Path& path, PlaneNames& names);

  struct Page {
    Plane plane;
    Stamp stamp;
    /// Which time point it is, or -1. NDTiff may store them out of order.
    int time = -1;
    int camera_bits = 0;
  };
  /// Micro-Manager labels each page, so `tiff` is at that page unless the file has just one.
  [[nodiscard]] Page page_of(TIFF* tiff, std::int64_t page) const;
  /// Whether they may give a page another channel or position than the other pages of a set of files.
  [[nodiscard]] bool is_of_a_set(TIFF* tiff) const;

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
    /// Likewise for its slices and its time points, with the distance between two of each.
    std::int64_t slices = 1;
    std::int64_t slice_step = 1;
    double slice_um = kUnknown;
    std::int64_t times = 1;
    std::int64_t time_step = 1;
    double interval_s = kUnknown;
  };

  void read_shape(TIFF* tiff, std::string_view json);
  void read_imagej(std::string_view text);
  void read_ome(const char* text, const Path& path);

  /// By their first page.
  std::map<std::int64_t, Run> runs_{{0, {}}};
  /// What OME says of single planes, by their position and their place in its order.
  std::map<std::pair<int, std::int64_t>, Stamp> stamps_;
  PlaneNames* names_;
  bool is_ome_ = false;
  std::int64_t announced_ = 0;
  bool continues_ = false;
  bool contiguous_ = false;
};

}  // namespace beadloop
