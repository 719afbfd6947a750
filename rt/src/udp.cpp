#include "rt/udp.hpp"

// Boost 1.74 uses <utility> without including it.
#include <utility>

#include <netinet/udp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/multicast.hpp>
#include <boost/asio/ip/udp.hpp>

#include "core/address.hpp"
#include "core/error.hpp"

namespace beadloop {
namespace {

namespace asio = boost::asio;
using asio::ip::udp;

// Room for the burst of a frame with thousands of beads. The kernel grants what its limits allow.
constexpr int kSocketBufferBytes = 4 << 20;

udp::endpoint resolve(asio::io_context& context, const std::string& address) {
  const auto [host, port] = host_and_port(address);
  if (host.find(':') != std::string::npos) return {asio::ip::make_address_v6(host), port};
  const auto found =
      udp::resolver(context).resolve(udp::v4(), host, std::to_string(port), udp::resolver::numeric_service);
  return *found.begin();
}

/// The interface for a multicast group.
asio::ip::address_v4 group_interface(const udp::endpoint& group, const UdpAddress& settings) {
  if (!group.address().is_v4()) throw InputError("'{}': multicast groups must be IPv4", settings.address);
  return asio::ip::make_address_v4(settings.interface);
}

template <class Body>
void about_address(const char* doing, const UdpAddress& settings, Body&& body) {
  try {
    body();
  } catch (const boost::system::system_error& error) {
    throw InputError("cannot {} '{}': {}", doing, settings.address, error.code().message());
  }
}

class UdpSink final : public DatagramSink {
 public:
  explicit UdpSink(const UdpAddress& to) : endpoint_(resolve(context_, to.address)) {
    if (endpoint_.port() == 0) throw InputError("cannot send to '{}': the port is 0", to.address);
    socket_.open(endpoint_.protocol());
    socket_.non_blocking(true);
    socket_.set_option(udp::socket::send_buffer_size(kSocketBufferBytes));
    if (endpoint_.address().is_multicast()) {
      socket_.set_option(asio::ip::multicast::outbound_interface(group_interface(endpoint_, to)));
      socket_.set_option(asio::ip::multicast::hops(to.ttl));
    }
  }

  // The socket is not connected, so that a consumer's absence never turns into an error here.
  bool send(std::span<const std::byte> datagram) override { return !error_of_sending(datagram); }

  // The kernel cuts a long send into datagrams, which takes a fraction of the time of sending each.
  int send_many(std::span<const std::byte> datagrams, std::size_t each_bytes) override {
    if (can_cut_ && cut_bytes_ != each_bytes) can_cut_ = cut_at(each_bytes);
    const std::size_t most_bytes = std::min(kMostSegments, kMostSendBytes / each_bytes) * each_bytes;
    int unsent = 0;
    while (can_cut_ && !datagrams.empty()) {
      const auto some = datagrams.first(std::min(datagrams.size(), most_bytes));
      const boost::system::error_code error = error_of_sending(some);
      // A route with small packets, or an interface that cannot add checksums, refuses to.
      if (error.value() == EINVAL || error.value() == EMSGSIZE || error.value() == EIO) {
        cut_at(0);
        can_cut_ = false;
        break;
      }
      if (error) unsent += static_cast<int>((some.size() + each_bytes - 1) / each_bytes);
      datagrams = datagrams.subspan(some.size());
    }
    return unsent + DatagramSink::send_many(datagrams, each_bytes);
  }

 private:
  static constexpr std::size_t kMostSegments = 64;
  static constexpr std::size_t kMostSendBytes = 65'000;

  boost::system::error_code error_of_sending(std::span<const std::byte> bytes) {
    boost::system::error_code error;
    socket_.send_to(asio::buffer(bytes.data(), bytes.size()), endpoint_, 0, error);
    return error;
  }

  /// False before Linux 4.18.
  bool cut_at(std::size_t bytes) {
    cut_bytes_ = bytes;
    const auto size = static_cast<int>(bytes);
    return setsockopt(socket_.native_handle(), SOL_UDP, UDP_SEGMENT, &size, sizeof size) == 0;
  }

  bool can_cut_ = true;
  std::size_t cut_bytes_ = 0;
  asio::io_context context_;
  udp::endpoint endpoint_;
  udp::socket socket_{context_};
};

}  // namespace

int DatagramSink::send_many(std::span<const std::byte> datagrams, std::size_t each_bytes) {
  int unsent = 0;
  for (std::size_t at = 0; at < datagrams.size(); at += each_bytes)
    unsent += send(datagrams.subspan(at, std::min(each_bytes, datagrams.size() - at))) ? 0 : 1;
  return unsent;
}

std::unique_ptr<DatagramSink> open_udp_sink(const UdpAddress& to) {
  std::unique_ptr<DatagramSink> sink;
  about_address("send to", to, [&] { sink = std::make_unique<UdpSink>(to); });
  return sink;
}

struct UdpListener::Socket {
  asio::io_context context;
  udp::socket socket{context};
  std::array<std::byte, 65536> buffer{};
  udp::endpoint sender;
};

UdpListener::UdpListener(const UdpAddress& at) : socket_(std::make_unique<Socket>()) {
  about_address("listen on", at, [&] {
    udp::socket& socket = socket_->socket;
    const udp::endpoint endpoint = resolve(socket_->context, at.address);
    socket.open(endpoint.protocol());
    socket.non_blocking(true);
    socket.set_option(udp::socket::receive_buffer_size(kSocketBufferBytes));
    if (endpoint.address().is_multicast()) {
      const asio::ip::address_v4 interface = group_interface(endpoint, at);
      socket.set_option(udp::socket::reuse_address(true));
      socket.set_option(asio::ip::multicast::join_group(endpoint.address().to_v4(), interface));
    }
    socket.bind(endpoint);
  });
}

UdpListener::~UdpListener() = default;

std::span<const std::byte> UdpListener::receive(std::chrono::milliseconds timeout) {
  pollfd waiting{.fd = socket_->socket.native_handle(), .events = POLLIN};
  if (poll(&waiting, 1, static_cast<int>(timeout.count())) <= 0) return {};
  boost::system::error_code error;
  return {socket_->buffer.data(),
          socket_->socket.receive_from(asio::buffer(socket_->buffer), socket_->sender, 0, error)};
}

std::string plain_ip(const std::string& text) {
  boost::system::error_code error;
  const asio::ip::address ip = asio::ip::make_address(text, error);
  if (error) throw InputError("'{}' is not an IP address", text);
  if (ip.is_v4() || !ip.to_v6().is_v4_mapped()) return ip.to_string();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, ip.to_v6()).to_string();
}

std::string UdpListener::sender() const {
  return plain_ip(socket_->sender.address().to_string());
}

bool UdpListener::sender_is_local() const {
  return socket_->sender.address().is_loopback();
}

bool UdpListener::is_local() const {
  return socket_->socket.local_endpoint().address().is_loopback();
}

std::string UdpListener::address() const {
  const udp::endpoint at = socket_->socket.local_endpoint();
  const std::string host = at.address().to_string();
  return fmt::format("{}:{}", at.address().is_v6() ? "[" + host + "]" : host, at.port());
}

}  // namespace beadloop
