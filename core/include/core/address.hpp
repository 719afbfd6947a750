#pragma once

#include <cstdint>
#include <string>

namespace beadloop {

struct HostAndPort {
  /// A name or an IP address, without the brackets that IPv6 is written in.
  std::string host;
  std::uint16_t port = 0;
};

/// Reads [HOST:]PORT. Without a host it is loopback. Throws InputError if it is malformed.
HostAndPort host_and_port(const std::string& address);

}  // namespace beadloop
