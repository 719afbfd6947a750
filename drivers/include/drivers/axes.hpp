#pragma once

#include <map>
#include <memory>

#include "core/axis.hpp"
#include "core/setting.hpp"

namespace beadloop {

/// In an axis's own unit. It is a million turns, or a metre in µm.
inline constexpr double kMaxPosition = 1e6;

/// How to reach an axis, and where it may go. docs/axes.md explains each driver.
struct AxisDeviceSettings {
  std::string driver;
  std::string address;
  std::string channel;
  int baud = 115'200;
  std::optional<double> scale;
  std::optional<double> min;
  std::optional<double> max;

  static void declare(auto& s, auto&& visit) {
    visit({"driver", "The kind of device: gcs, zaber, udp or instrument"}, s.driver);
    visit({"address", "HOST:PORT, or the path of a serial port"}, s.address);
    visit({"channel", "What the device calls this axis"}, s.channel);
    visit({"baud", 50, 4e6, "The speed of a serial port"}, s.baud);
    visit({"scale", 1e-9, 1e9,
           "How many of the device's units make one of yours; by default 1. Zaber devices need it, in "
           "microsteps"},
          s.scale);
    visit({"min", -kMaxPosition, kMaxPosition,
           "The lowest position that the axis may be sent to. It is required"},
          s.min);
    visit({"max", -kMaxPosition, kMaxPosition, "The highest position that it may be sent to. It is required"},
          s.max);
  }
};

class LineLink;

/// Makes the drivers of a rig. Those with one address share a connection, since a controller takes only one.
class AxisDrivers {
 public:
  /// It connects at its first use. Throws InputError for settings that cannot be right.
  std::unique_ptr<AxisDevice> open(const AxisDeviceSettings& settings);

 private:
  std::map<std::string, std::shared_ptr<LineLink>> links_;
};

}  // namespace beadloop
