#pragma once

#include <functional>
#include <thread>

#include "rt/udp.hpp"

namespace beadloop {

/// Takes datagrams of lines that say NAME VALUE, on a thread of its own. Without a value it is 1.
class TextListener {
 public:
  /// May throw InputError, which becomes a warning.
  using Handler = std::function<void(const std::string& name, double value)>;

  /// Throws InputError unless the address is on loopback, since nothing says who sends to it.
  TextListener(const std::string& address, Handler handler);

  [[nodiscard]] std::string address() const { return address_; }

 private:
  void handle(std::string_view text);

  UdpListener listener_;
  std::string address_;
  Handler handler_;
  int warnings_ = 0;
  std::jthread thread_;
};

}  // namespace beadloop
