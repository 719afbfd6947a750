// Axes, served as the devices that the drivers speak to.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/axis.hpp"

namespace beadloop {

struct ServedAxis {
  /// For the UDP protocol. The others number the axes from 1.
  std::string name;
  std::shared_ptr<AxisDevice> device;
  double min = 0;
  double max = 0;
};

/// Gives the text that answers a line, which may be empty. If it gives nothing, the connection is closed.
using LineAnswerer = std::function<std::optional<std::string>(const std::string& line)>;

/// One PI controller with these axes. Their servos start off.
LineAnswerer gcs_controller(std::vector<ServedAxis> axes);

inline constexpr double kServedStepsPerUnit = 10'000;
/// A chain of Zaber devices, with one axis each.
LineAnswerer zaber_chain(std::vector<ServedAxis> axes);

LineAnswerer udp_device(std::vector<ServedAxis> axes);

/// Answers lines on a thread of its own.
class LineServer {
 public:
  enum class Transport : std::uint8_t { tcp, udp };

  /// Port 0 picks a free one. Throws InputError unless it can listen there, and that is loopback.
  LineServer(Transport transport, const std::string& address, LineAnswerer answer);
  ~LineServer();
  LineServer(const LineServer&) = delete;
  LineServer& operator=(const LineServer&) = delete;

  /// HOST:PORT
  [[nodiscard]] std::string address() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace beadloop
