#include "http/http_server.hpp"

// Boost 1.74 uses <utility> without including it.
#include <utility>

#include <malloc.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <thread>
#include <tuple>

#include "core/address.hpp"
#include "http/page.hpp"

namespace beadloop {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::size_t kMostBodyBytes = std::size_t{1} << 20;
constexpr int kMostConnections = 64;
// A move keeps one until it has arrived.
constexpr int kHandlers = 16;
constexpr auto kPatience = std::chrono::seconds(30);

/// The host of HOST[:PORT], without brackets.
std::string host_of(const std::string& authority) {
  return authority.starts_with('[') ? authority.substr(1, authority.find(']') - 1)
                                    : authority.substr(0, authority.find(':'));
}

tcp::endpoint endpoint_of(const std::string& address) {
  const auto [host, port] = host_and_port(address);
  error_code bad_host;
  const asio::ip::address ip = asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, bad_host);
  if (bad_host) throw InputError("the control address '{}' is not [IP:]PORT", address);
  return {ip, port};
}

/// Takes as long wherever they differ.
bool same_secret(const std::string& given, const std::string& secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

// A web page from elsewhere can make a browser send to this port, under its own origin or under a name of its
// own that it has pointed here.
std::optional<Response> refusal_of(const http::request_header<>& request, const ControlConfig& config) {
  const std::string authority(request[http::field::host]);
  const std::string host = host_of(authority);
  error_code not_an_address;
  asio::ip::make_address(host, not_an_address);
  const auto is_host = [&](const std::string& name) { return boost::beast::iequals(name, host); };
  if (not_an_address && !is_host("localhost") && std::ranges::none_of(config.host_names, is_host))
    return Response::error(403, "this host name is not among the host_names of [control]");
  const auto site = request["Sec-Fetch-Site"];
  const bool followed_a_link = request["Sec-Fetch-Dest"] == "document" && request.method() == http::verb::get;
  if ((request.count(http::field::origin) > 0 && request[http::field::origin] != "http://" + authority) ||
      (site.ends_with("-site") && !followed_a_link)) {
    return Response::error(403, "requests from other web origins are refused");
  }
  // The page and the manual are the same for every run, and the page is what asks for the token.
  const bool for_the_page =
      request.method() == http::verb::get && is_of_the_page(std::string(request.target()));
  if (!config.token.empty() && !for_the_page &&
      !same_secret(std::string(request[http::field::authorization]), "Bearer " + config.token))
    return Response::error(401, "this needs the header 'Authorization: Bearer TOKEN'");
  return std::nullopt;
}

struct Shared {
  ControlConfig config;
  HttpServer::Handler handler;
  std::atomic<int> connections = 0;
  asio::io_context context;
  asio::thread_pool handlers{kHandlers};
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, Shared& shared)
      : socket_(std::move(socket)),
        timer_(shared.context),
        shared_(&shared),
        one_too_many_(++shared.connections > kMostConnections) {}
  ~Connection() { --shared_->connections; }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void read_header() {
    parser_ = std::make_unique<http::request_parser<http::string_body>>();
    parser_->body_limit(kMostBodyBytes);
    limit_time();
    http::async_read_header(socket_, buffer_, *parser_, then(&Connection::on_header));
  }

 private:
  using Step = void (Connection::*)(error_code);

  // One type for every step keeps Beast from being compiled several times over.
  std::function<void(error_code, std::size_t)> then(Step step) {
    return [self = shared_from_this(), step](error_code error, std::size_t) { (*self.*step)(error); };
  }

  void limit_time() {
    timer_.expires_after(kPatience);
    timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) std::ignore = self->socket_.close(cancelled);
    });
  }

  /// Answers if the request is at fault, and not the connection.
  bool failed(error_code error) {
    const bool malformed = error.category() == make_error_code(http::error::bad_method).category();
    if (error == http::error::body_limit) {
      send(Response::error(413, "a request may have at most 1 MiB"), false);
    } else if (malformed && error != http::error::end_of_stream) {
      send(Response::error(400, error.message()), false);
    }
    return error.failed();
  }

  void on_header(error_code error) {
    if (failed(error)) return;
    if (one_too_many_ && !is_urgent(std::string(parser_->get().target())))
      return send(Response::error(503, fmt::format("there may be at most {} connections", kMostConnections)),
                  false);
    if (std::optional<Response> refusal = refusal_of(parser_->get(), shared_->config))
      return send(std::move(*refusal), false);
    if (boost::beast::iequals(parser_->get()[http::field::expect], "100-continue"))
      socket_.write_some(asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")), error);
    http::async_read(socket_, buffer_, *parser_, then(&Connection::on_body));
  }

  void on_body(error_code error) {
    if (failed(error)) return;
    timer_.cancel();
    auto& message = parser_->get();
    const std::string target(message.target());
    const std::size_t mark = std::min(target.find('?'), target.size());
    Request request{std::string(message.method_string()), target.substr(0, mark), target.substr(mark),
                    std::move(message.body())};
    if (is_urgent(request.path))
      return send(shared_->handler(request), message.keep_alive() && !one_too_many_);
    asio::post(shared_->handlers, [self = shared_from_this(), request = std::move(request)]() mutable {
      Response response = self->shared_->handler(request);
      asio::io_context& context = self->shared_->context;
      asio::post(context, [self = std::move(self), response = std::move(response)]() mutable {
        self->send(std::move(response), self->parser_->get().keep_alive());
      });
    });
  }

  void send(Response response, bool keep_alive) {
    answer_ = {static_cast<http::status>(response.status), 11, std::move(response.body)};
    answer_.set(http::field::content_type, response.type);
    answer_.set(http::field::cache_control, "no-store");
    answer_.set("X-Content-Type-Options", "nosniff");
    answer_.set("Content-Security-Policy", response.policy);
    if (response.status == 401) answer_.set(http::field::www_authenticate, "Bearer");
    answer_.keep_alive(keep_alive);
    answer_.prepare_payload();
    limit_time();
    http::async_write(socket_, answer_, then(&Connection::on_sent));
  }

  void on_sent(error_code error) {
    if (error) return;
    if (answer_.keep_alive()) return read_header();
    std::ignore = socket_.shutdown(tcp::socket::shutdown_send, error);
    discard(error);
  }

  /// Closing with bytes unread would reset the connection, and could lose the answer.
  void discard(error_code error) {
    if (!error) socket_.async_read_some(buffer_.prepare(4096), then(&Connection::discard));
  }

  tcp::socket socket_;
  asio::steady_timer timer_;
  Shared* shared_;
  bool one_too_many_;
  boost::beast::flat_buffer buffer_;
  std::unique_ptr<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> answer_;
};

}  // namespace

class HttpServer::Listener {
 public:
  Listener(const ControlConfig& config, Handler handler) : shared_{config, std::move(handler)} {
    const tcp::endpoint endpoint = endpoint_of(config.address);
    if (!endpoint.address().is_loopback() && config.token.empty())
      throw InputError("the control address '{}' is not loopback, so [control] needs a token_file",
                       config.address);
    try {
      acceptor_ = tcp::acceptor(shared_.context, endpoint);
    } catch (const boost::system::system_error& error) {
      throw InputError("cannot listen on '{}': {}", config.address, error.code().message());
    }
    const tcp::endpoint at = acceptor_.local_endpoint();
    address = fmt::format(fmt::runtime(at.address().is_v6() ? "[{}]:{}" : "{}:{}"), at.address().to_string(),
                          at.port());
    // Otherwise the heap of each handler's thread keeps as much as its largest answer took, for good.
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    accept();
    thread_ = std::jthread([this] { shared_.context.run(); });
  }

  ~Listener() {
    shared_.context.stop();
    shared_.handlers.stop();
    shared_.handlers.join();
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  std::string address;

 private:
  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      // Without a descriptor to spare, trying again at once would spin.
      if (error) std::this_thread::sleep_for(std::chrono::milliseconds(10));
      if (!error) std::ignore = socket.set_option(tcp::no_delay(true), error);
      if (!error && shared_.connections < 2 * kMostConnections)
        std::make_shared<Connection>(std::move(socket), shared_)->read_header();
      accept();
    });
  }

  Shared shared_;
  tcp::acceptor acceptor_{shared_.context};
  std::jthread thread_;
};

HttpServer::HttpServer(const ControlConfig& config, Handler handler)
    : listener_(std::make_unique<Listener>(config, std::move(handler))) {}

HttpServer::~HttpServer() = default;

std::string HttpServer::address() const {
  return listener_->address;
}

}  // namespace beadloop
