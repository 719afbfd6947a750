#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/frame_pool.hpp"
#include "core/image.hpp"
#include "core/setting.hpp"

namespace beadloop {

inline constexpr Setting kFpsSetting{"fps", 0.01, 1e6, "Frames a second"};
inline constexpr Setting kPixelSetting{
    "pixel_um", 1e-6, 1e6,
    "The size of a pixel in the sample: its size on the sensor over the magnification"};
inline constexpr Setting kExposureSetting{"exposure_us", 0, 1e9, "How long each frame is exposed"};

struct Frame {
  ImageView image;
  /// The camera's count, unwrapped. It always rises; a gap means frames that nobody tracked.
  std::uint64_t number = 0;
  /// The camera's own timestamp, or 0.
  std::int64_t camera_time_ns = 0;
  /// When the last pixel was in host memory, on the loop's clock. It never goes back.
  std::int64_t complete_ns = 0;
  /// How many of all the frames with lower numbers arrived damaged.
  std::uint64_t broken = 0;
};

/// A setting that can change while frames come, and that leaves the image where it is.
struct Knob {
  std::string name;
  double value = 0;
  double lowest = 0;
  double highest = 0;
};

/// A live source of frames, used from one thread at a time. One that loses its device gives no frames until
/// it has found it again.
class Camera {
 public:
  virtual ~Camera() = default;

  /// For people to read.
  [[nodiscard]] virtual std::string description() const = 0;

  /// The memory in which the frames lie. newest() may move to another pool of the same format; the old one
  /// then stays until it has done so again.
  [[nodiscard]] virtual const FramePool& pool() const = 0;

  /// Before start(): a frame to plan with, unless the pool is full of them. It may wait a moment for one.
  virtual std::optional<ImageView> sample() { return std::nullopt; }

  /// Only frames from now on are handed out. Not real-time-safe.
  virtual void start() = 0;

  /// The newest whole frame not yet handed out, waiting for one until the deadline. Older frames are skipped.
  /// The pixels are lent until the next call. Real-time-safe while frames come.
  virtual std::optional<Frame> newest(std::int64_t deadline_ns) = 0;

  /// Whether the lent pixels have stayed untouched so far. Only a source that cannot be held back ever
  /// overwrites them. Real-time-safe.
  [[nodiscard]] virtual bool intact() const { return true; }

  /// Whether it waits for the loop, so that no frame is ever overtaken. Real-time-safe.
  [[nodiscard]] virtual bool waits() const { return false; }

  /// Whether no frame will come again. Real-time-safe.
  [[nodiscard]] virtual bool ended() const { return false; }

  /// As the camera last told it, or 0 if it cannot tell or sets it by itself. Thread-safe.
  [[nodiscard]] virtual double exposure_s() const { return 0; }

  // These two are thread-safe, and throw if the device does not answer.

  [[nodiscard]] virtual std::vector<Knob> knobs() { return {}; }
  /// Takes one of knobs(), and a value in its range.
  virtual void turn(const std::string& /*knob*/, double /*value*/) {}
};

}  // namespace beadloop
