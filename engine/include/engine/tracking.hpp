#pragma once

#include "engine/sources.hpp"
#include "formats/trace.hpp"

namespace beadloop {

/// Follows the beads of a calibration through frames that the caller has. Not thread-safe.
class FrameTracker {
 public:
  /// For frames like `sample`, on which the automatic choice is timed. Throws InputError.
  FrameTracker(const Calibration& calibration, const ImageView& sample, const Method& method,
               const BackendChoice& backend);

  [[nodiscard]] std::size_t beads() const { return beads_; }
  [[nodiscard]] const std::vector<std::string>& parameter_names() const { return parameter_names_; }

  /// Throws InputError for a frame of another format.
  void track(const ImageView& frame, std::span<Position> positions);
  /// What the method fitted in the last frame, as [bead][parameter]. A bead that was not valid has NaN.
  [[nodiscard]] std::vector<float> parameters();

 private:
  FramePool sample_;
  std::size_t beads_;
  std::vector<std::string> parameter_names_;
  std::vector<bool> valid_;
  std::unique_ptr<Backend> backend_;
};

struct TrackJob {
  /// Or a recording with pixels.
  MovieSource movie;
  /// A recording needs none.
  BeadSource source;
  /// By default the fit, or a recording's own.
  std::optional<Method> method;
  BackendChoice backend;
  /// Up to but not including the end.
  std::int64_t first_frame = 0;
  std::int64_t end_frame = Movie::kEndless;
  TraceScales scales;
  OutputSettings output;
  /// For a recording that is tracked with other beads or another calibration.
  bool keep_zeros = false;
  std::string out;
};
/// Writes a trace: as HDF5 if its name says so, and else as CSV.
void track_file(const TrackJob& job, const FrontEnd& user);

}  // namespace beadloop
