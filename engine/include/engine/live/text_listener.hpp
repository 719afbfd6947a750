#pragma once

#include <functional>
#include <optional>
#include <thread>

#include "engine/front_end.hpp"
#include "rt/udp.hpp"

namespace beadloop {

/// Takes datagrams of lines that say NAME VALUE, on a thread of its own.
class TextListener {
 public:
  /// A line may lack its value. It may throw InputError, which becomes a warning.
  using Handler = std::function<void(const std::string& name, std::optional<double> value)>;

  /// Throws InputError unless the address is on loopback, since nothing says who sends to it.
  TextListener(const std::string& address, Handler handler, FrontEnd::SayFn warn);

  [[nodiscard]] std::string address() const { return address_; }

 private:
  void handle(std::string_view text);

  UdpListener listener_;
  std::string address_;
  Handler handler_;
  FrontEnd::SayFn warn_;
  int warnings_ = 0;
  std::jthread thread_;
};

}  // namespace beadloop
