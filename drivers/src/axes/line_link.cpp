#include "axes/line_link.hpp"

// Boost 1.74 uses <utility> without including it.
#include <utility>

#include <poll.h>
#include <sys/file.h>
#include <termios.h>

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/serial_port.hpp>
#include <boost/asio/write.hpp>
#include <charconv>
#include <cmath>
#include <mutex>
#include <optional>

#include "axes/endpoint.hpp"
#include "core/error.hpp"

namespace beadloop {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// Controllers answer within milliseconds, and a slow serial line within a tenth of a second.
constexpr std::chrono::seconds kAnswerPatience{1};
// One wait uses up no more of it than this. If this program was held up, the silence is not the device's.
constexpr std::chrono::milliseconds kLongestWait{50};
// Far more than any answer that is asked for.
constexpr std::size_t kMaxLineBytes = 4096;
// Zaber's message ids end there.
constexpr int kTags = 100;

}  // namespace

class LineLink::Port {
 public:
  Port(Kind kind, std::string address, int baud) : kind_(kind), address_(std::move(address)), baud_(baud) {
    if (!is_serial()) std::ignore = host_and_port(address_);
  }

  void converse(const std::function<void()>& talk) {
    const std::scoped_lock lock(mutex_);
    patience_ = kAnswerPatience;
    try {
      fresh = !stream_.is_open();
      if (fresh) connect();
      talk();
    } catch (const DeviceRefusal&) {
      throw;
    } catch (const boost::system::system_error& error) {
      drop();
      throw std::runtime_error(fmt::format("{}: {}", address_, error.code().message()));
    } catch (...) {
      drop();
      throw;
    }
  }

  void write(const std::string& text) {
    complete(stream_, [&](auto done) { asio::async_write(stream_, asio::buffer(text), done); });
  }

  std::string read_line() {
    while (unread_.find('\n') == std::string::npos) {
      if (unread_.size() > kMaxLineBytes) throw std::runtime_error(address_ + " sends no line ends");
      std::array<char, kMaxLineBytes> bytes{};
      const std::size_t count =
          complete(stream_, [&](auto done) { stream_.async_read_some(asio::buffer(bytes), done); });
      unread_.append(bytes.data(), count);
      if (kind_ == Kind::datagrams && !unread_.ends_with('\n')) unread_ += '\n';
    }
    std::string line = unread_.substr(0, unread_.find('\n'));
    unread_.erase(0, line.size() + 1);
    if (line.ends_with('\r')) line.pop_back();
    return line;
  }

  bool fresh = true;
  int tag = 0;

 private:
  [[nodiscard]] bool is_serial() const { return kind_ == Kind::stream && address_.starts_with('/'); }

  /// Repeats a short wait until it says that it is over, or the conversation's patience is used up.
  void wait_until(const std::function<bool()>& is_over_after_waiting) {
    for (bool is_over = false; !is_over && patience_.count() > 0;) {
      const auto began = std::chrono::steady_clock::now();
      is_over = is_over_after_waiting();
      patience_ -= std::min<std::chrono::nanoseconds>(std::chrono::steady_clock::now() - began, kLongestWait);
    }
  }

  /// Runs one operation to its end, and returns its count of bytes.
  std::size_t complete(auto& device, const auto& begin) {
    std::optional<error_code> outcome;
    std::size_t bytes = 0;
    begin(
        [&](error_code error, std::size_t count = 0) { std::tie(outcome, bytes) = std::pair(error, count); });
    context_.restart();
    wait_until([&] {
      context_.run_for(kLongestWait);
      return outcome.has_value();
    });
    if (!outcome) {
      device.cancel();
      context_.run();
      throw std::runtime_error(address_ + " does not answer");
    }
    if (*outcome == asio::error::eof) throw std::runtime_error(address_ + " has closed the connection");
    if (outcome->failed()) throw boost::system::system_error(*outcome);
    return bytes;
  }

  /// Each kind is then read and written alike.
  void adopt(auto& device) { stream_.assign(fcntl(device.native_handle(), F_DUPFD_CLOEXEC, 0)); }

  /// A serial line has no connection to end, so what the device is still saying must be sat out.
  void wait_for_quiet() {
    constexpr int kQuietMs = 50;
    pollfd waiting{stream_.native_handle(), POLLIN, 0};
    wait_until([&] {
      const bool is_quiet = poll(&waiting, 1, kQuietMs) <= 0;
      tcflush(stream_.native_handle(), TCIFLUSH);
      return is_quiet;
    });
  }

  void connect() {
    if (is_serial()) {
      asio::serial_port port(context_, address_);
      if (flock(port.native_handle(), LOCK_EX | LOCK_NB) != 0)
        throw std::runtime_error(address_ + " is in use by another program");
      port.set_option(asio::serial_port::baud_rate(baud_));
      port.set_option(asio::serial_port::flow_control());
      adopt(port);
      wait_for_quiet();
    } else if (kind_ == Kind::datagrams) {
      asio::ip::udp::socket socket(context_);
      socket.connect(endpoint_of<asio::ip::udp>(context_, address_));
      adopt(socket);
    } else {
      asio::ip::tcp::socket socket(context_);
      const auto endpoint = endpoint_of<asio::ip::tcp>(context_, address_);
      complete(socket, [&](auto done) { socket.async_connect(endpoint, done); });
      socket.set_option(asio::ip::tcp::no_delay(true));
      // A command that is still unsent when the connection is dropped must not arrive later.
      socket.set_option(asio::socket_base::linger(true, 0));
      adopt(socket);
    }
  }

  void drop() {
    unread_.clear();
    if (is_serial() && stream_.is_open()) tcflush(stream_.native_handle(), TCIOFLUSH);
    error_code ignored;
    std::ignore = stream_.close(ignored);
  }

  Kind kind_;
  std::string address_;
  int baud_;
  std::mutex mutex_;
  std::chrono::nanoseconds patience_{};
  asio::io_context context_;
  asio::posix::stream_descriptor stream_{context_};
  std::string unread_;
};

LineLink::LineLink(Kind kind, std::string address, int baud)
    : port_(std::make_unique<Port>(kind, std::move(address), baud)) {}

LineLink::~LineLink() = default;

void LineLink::converse(const std::function<void()>& talk) {
  port_->converse(talk);
}

void LineLink::write(const std::string& text) {
  port_->write(text);
}

std::string LineLink::read_line() {
  return port_->read_line();
}

bool LineLink::is_fresh() const {
  return port_->fresh;
}

int LineLink::next_tag() {
  return port_->tag = (port_->tag + 1) % kTags;
}

double number_in(const std::string& word) {
  double number = NAN;
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number))
    throw std::runtime_error(fmt::format("'{}' stands where a number should be", word.substr(0, 40)));
  return number;
}

}  // namespace beadloop
