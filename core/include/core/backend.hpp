#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/frame_pool.hpp"
#include "core/image.hpp"
#include "core/position.hpp"

namespace beadloop {

/// Where a search in one frame started and ended, on the sensor.
struct Look {
  Point from;
  Point to;
};

/// While the whole field is lost, up to this many places are probed in each frame, besides the beads' own.
inline constexpr std::size_t kMaxProbes = 16;

/// Follows a fixed set of beads through frames of one format. Not thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;

  /// What does the work, for people to read.
  [[nodiscard]] virtual std::string description() const = 0;

  /// Says where frames will lie, so that a GPU can read them in place. The pool must stay until the back end
  /// ends or is given another. Not real-time-safe.
  virtual void attach(const FramePool& /*pool*/) {}

  /// Locates every bead, starting from where the last frame left it. Real-time-safe, unless the device fails.
  void track(const ImageView& frame, std::span<Position> positions) {
    start(frame, positions);
    finish(positions.size());
  }

  // The same in steps, so that the first positions can be used while the device works on the rest.

  virtual void start(const ImageView& frame, std::span<Position> positions) = 0;
  /// Waits for the first `least` positions, and returns how many are there. All must be waited for before
  /// any other call.
  virtual std::size_t finish(std::size_t least) = 0;

  /// What the method fitted besides the position in the last frame, as [bead][Method::parameter_names()].
  /// Not real-time-safe.
  [[nodiscard]] virtual std::vector<float> parameters() = 0;

  /// Where the last frame was read: for each bead, and then for each probe. Real-time-safe.
  [[nodiscard]] virtual std::span<const Look> looks() = 0;

  /// Gives where each bead is or, if it is missing, where the others say that it would be. Returns how far
  /// the whole field has moved since the run began. Both are on the sensor. Real-time-safe.
  [[nodiscard]] virtual Point locate(std::span<Point> places) const = 0;

  /// Takes over where an earlier back end knew the beads with the same numbers to be, and how it told them
  /// from other things. That one may have failed. Real-time-safe.
  virtual void continue_from(const Backend& /*earlier*/) {}

  /// Forgets all earlier frames. Not real-time-safe.
  virtual void reset() = 0;
};

}  // namespace beadloop
