#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "beadloop_datagram.h"
#include "rt/udp.hpp"

namespace beadloop::test {

/// Whether loopback is the only interface that is up. GigE Vision is tested nowhere else.
bool has_only_loopback();

/// For how long a test waits for what must happen. It only ends a test that has failed, so it is far more
/// than a busy machine or a sanitizer needs.
inline constexpr std::chrono::seconds kPatience{300};

/// Whether the condition came true in that time.
bool eventually(const std::function<bool()>& condition);

struct Datagram {
  std::size_t bytes = 0;
  beadloop_header header{};
  std::vector<beadloop_record> records;

  explicit Datagram(std::span<const std::byte> encoded);
};

/// Sends text to HOST:PORT.
void send_text(const std::string& address, const std::string& text);

/// Keeps all datagrams that come to a free port.
class Consumer {
 public:
  Consumer();
  [[nodiscard]] std::string address() const { return listener_.address(); }
  [[nodiscard]] std::vector<Datagram> datagrams() const;
  /// Waits for so many more datagrams, of frames or else of heartbeats.
  [[nodiscard]] bool hears(int count, bool heartbeats = false) const;

 private:
  UdpListener listener_{{"127.0.0.1:0"}};
  mutable std::mutex mutex_;
  std::vector<Datagram> datagrams_;
  std::array<std::atomic<int>, 2> counts_{};
  std::jthread thread_;
};

}  // namespace beadloop::test
