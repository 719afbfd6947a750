#pragma once

#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "engine/front_end.hpp"
#include "rt/udp.hpp"

namespace beadloop {

/// Takes datagrams of lines that say NAME VALUE, once or several times, on a thread of its own.
class TextListener {
 public:
  struct Item {
    std::string name;
    /// The last of a line may lack it.
    std::optional<double> value;
  };
  /// Never empty.
  using Line = std::vector<Item>;
  /// It may throw InputError, which becomes a warning.
  using Handler = std::function<void(const Line&)>;

  /// It listens to this host, and to `senders`. Without those, throws InputError unless the address is on
  /// loopback.
  TextListener(const std::string& address, Handler handler, FrontEnd::SayFn warn,
               const std::vector<std::string>& senders = {});

  [[nodiscard]] std::string address() const { return address_; }

 private:
  void handle(std::string_view text);

  std::vector<std::string> senders_;
  UdpListener listener_;
  std::string address_;
  Handler handler_;
  FrontEnd::SayFn warn_;
  int warnings_ = 0;
  std::jthread thread_;
};

}  // namespace beadloop
