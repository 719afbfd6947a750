#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace beadloop {

/// Where datagrams go, or are received.
struct UdpAddress {
  /// [HOST:]PORT, where the host is a name, an IPv4 address or group, or an IPv6 address in brackets.
  /// Without a host it is loopback.
  std::string address;
  /// For a multicast group: the local address of the network interface to use.
  std::string interface = "127.0.0.1";
  /// For a multicast group: how many routers a datagram may pass, plus one.
  int ttl = 1;
};

/// Takes datagrams on their way to one consumer.
class DatagramSink {
 public:
  virtual ~DatagramSink() = default;
  /// Never waits; false if the datagram could not be handed on. Real-time-safe.
  virtual bool send(std::span<const std::byte> datagram) = 0;
  /// Datagrams that lie end to end, all but the last of `each_bytes`. Returns how many could not be handed
  /// on.
  virtual int send_many(std::span<const std::byte> datagrams, std::size_t each_bytes);
};

/// Throws InputError for an address that is malformed or unknown.
std::unique_ptr<DatagramSink> open_udp_sink(const UdpAddress& to);

/// The one way to write an IP address. Throws InputError if it is none.
std::string plain_ip(const std::string& text);

class UdpListener {
 public:
  /// Port 0 picks a free one. Throws InputError if the address cannot be used.
  explicit UdpListener(const UdpAddress& at);
  ~UdpListener();
  UdpListener(const UdpListener&) = delete;
  UdpListener& operator=(const UdpListener&) = delete;

  /// The next datagram, good until the next call. Empty after the timeout or a signal.
  std::span<const std::byte> receive(std::chrono::milliseconds timeout);
  /// HOST:PORT
  [[nodiscard]] std::string address() const;
  /// Whether only this host can reach it.
  [[nodiscard]] bool is_local() const;
  /// The IP address that the last datagram came from, as plain_ip() writes it, and whether that is loopback.
  [[nodiscard]] std::string sender() const;
  [[nodiscard]] bool sender_is_local() const;

 private:
  struct Socket;
  std::unique_ptr<Socket> socket_;
};

}  // namespace beadloop
