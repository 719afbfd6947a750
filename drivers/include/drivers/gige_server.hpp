#pragma once

#include <functional>
#include <memory>
#include <string>

#include "drivers/pixel_codes.hpp"

namespace beadloop {

/// Plays a GigE Vision camera, on a thread of its own.
class GigeServer {
 public:
  struct Settings {
    /// Of a local interface.
    std::string address = "127.0.0.1";
    /// Of the images. A client may choose a region, and any pixel format with as many bits.
    ImageFormat format;
    int bits = 8;
    double fps = 100;
  };

  struct Shot {
    ImageView image;
    /// From 1 to 65535.
    std::uint16_t id = 1;
    std::int64_t time_ns = 0;
    /// The chance that each of its packets is lost.
    double packet_loss = 0;
  };

  /// Gives the next frame, and is told the frame period that the client has set.
  using Source = std::function<Shot(std::int64_t period_ns)>;

  /// Throws InputError if the address is not this host's, or is in use.
  GigeServer(const Settings& settings, Source source);
  ~GigeServer();
  GigeServer(const GigeServer&) = delete;
  GigeServer& operator=(const GigeServer&) = delete;

  /// As a client's TriggerSoftware does.
  void trigger();

 private:
  class Device;
  std::unique_ptr<Device> device_;
};

}  // namespace beadloop
