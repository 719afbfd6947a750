#pragma once

namespace beadloop {

struct AxisReading {
  double position = 0;
  /// Whether the device itself says that it has not arrived.
  bool moving = false;
};

/// Something that moves: the focus, the magnet's height or its turns. It is used from one thread at a time.
/// Making one moves nothing. Each call waits only for the device's answer, and throws std::runtime_error with
/// the cause if it refuses or is silent. The next call then tries again.
class AxisDevice {
 public:
  virtual ~AxisDevice() = default;

  virtual AxisReading read() = 0;
  /// Takes the place of any move that is under way.
  virtual void move_to(double position) = 0;
  virtual void stop() = 0;
  /// Starts to seek its reference mark.
  virtual void home() = 0;
};

}  // namespace beadloop
