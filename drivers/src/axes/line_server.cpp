// Boost 1.74 uses <utility> without including it.
#include <utility>

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/write.hpp>
#include <thread>

#include "axes/endpoint.hpp"
#include "core/error.hpp"
#include "drivers/axis_servers.hpp"

namespace beadloop {

class LineServer::Listener {
 public:
  Listener(Transport transport, const std::string& at, LineAnswerer answer) try : answer_(std::move(answer)) {
    const Tcp::endpoint wanted = endpoint_of<Tcp>(context_, at);
    if (!wanted.address().is_loopback())
      throw InputError("'{}' must be a loopback address, since whoever can reach it is obeyed", at);
    std::uint16_t port = 0;
    if (transport == Transport::tcp) {
      acceptor_ = Tcp::acceptor(context_, wanted);
      port = acceptor_.local_endpoint().port();
      accept();
    } else {
      datagrams_ = Udp::socket(context_, {wanted.address(), wanted.port()});
      port = datagrams_.local_endpoint().port();
      receive();
    }
    address = fmt::format("{}:{}", wanted.address().to_string(), port);
    thread_ = std::jthread([this] { context_.run(); });
  } catch (const boost::system::system_error& error) {
    throw InputError("cannot listen on '{}': {}", at, error.code().message());
  }
  ~Listener() { context_.stop(); }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  std::string address;

 private:
  using Tcp = boost::asio::ip::tcp;
  using Udp = boost::asio::ip::udp;
  using Error = boost::system::error_code;
  using Bytes = std::array<char, 1024>;

  struct Client {
    Tcp::socket socket;
    Bytes bytes{};
    std::string line;
  };

  void accept() {
    acceptor_.async_accept([this](Error error, Tcp::socket socket) {
      if (!error) std::ignore = socket.set_option(Tcp::no_delay(true), error);
      if (!error) read(std::make_shared<Client>(Client{std::move(socket)}));
      accept();
    });
  }

  // GCS has commands of one control character, with no line end.
  void read(const std::shared_ptr<Client>& client) {
    client->socket.async_read_some(
        boost::asio::buffer(client->bytes), [this, client](Error error, std::size_t count) {
          for (const char letter : std::string_view(client->bytes.data(), count)) {
            if (letter != '\n' && letter != '\r') client->line += letter;
            if (client->line.size() > client->bytes.size()) return;
            if (std::iscntrl(static_cast<unsigned char>(letter)) == 0 || client->line.empty()) continue;
            const std::optional<std::string> answer = answer_(std::exchange(client->line, {}));
            if (!answer) return;
            boost::asio::write(client->socket, boost::asio::buffer(*answer), error);
          }
          if (!error) read(client);
        });
  }

  void receive() {
    datagrams_.async_receive_from(
        boost::asio::buffer(bytes_), sender_, [this](Error error, std::size_t count) {
          const std::string answer = error ? "" : answer_({bytes_.data(), count}).value_or("");
          if (!answer.empty()) datagrams_.send_to(boost::asio::buffer(answer), sender_, 0, error);
          receive();
        });
  }

  LineAnswerer answer_;
  boost::asio::io_context context_;
  Tcp::acceptor acceptor_{context_};
  Udp::socket datagrams_{context_};
  Udp::endpoint sender_;
  Bytes bytes_{};
  std::jthread thread_;
};

LineServer::LineServer(Transport transport, const std::string& address, LineAnswerer answer)
    : listener_(std::make_unique<Listener>(transport, address, std::move(answer))) {}

LineServer::~LineServer() = default;

std::string LineServer::address() const {
  return listener_->address;
}

}  // namespace beadloop
