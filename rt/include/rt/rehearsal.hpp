#pragma once

#include <memory>
#include <vector>

#include "rt/udp.hpp"

namespace beadloop {

/// Sends datagrams to itself. After a pause of some milliseconds the kernel's network code has left the
/// caches, and a send takes several times as long. One shortly before a frame brings it back.
class Rehearsal {
 public:
  /// On a host whose loopback interface is down, it does nothing.
  Rehearsal();

  /// Real-time-safe.
  void run();

 private:
  std::unique_ptr<UdpListener> listener_;
  std::unique_ptr<DatagramSink> sink_;
  std::vector<std::byte> datagrams_;
};

}  // namespace beadloop
