#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "host/config.hpp"

namespace beadloop {

struct Request {
  std::string method;
  std::string path;
  std::string query;
  std::string body;
  std::chrono::steady_clock::time_point received = std::chrono::steady_clock::now();
};

struct Response {
  int status = 200;
  std::string body;
  std::string type = "application/json";
  /// Its Content-Security-Policy. Names and notes are shown on the page, so no script may stand within it.
  const char* policy =
      "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'";

  static Response error(int status, const std::string& cause);
};

/// Whether a request is answered at once, ahead of any that wait. Its route must wait for nothing.
inline bool is_urgent(std::string_view path) {
  return path == "/api/stop" || path == "/api/clock";
}

/// Serves on threads of its own, and lets through only requests from those who may control the run.
class HttpServer {
 public:
  /// Called on several threads at once. It may take long, and must not throw.
  using Handler = std::function<Response(const Request&)>;

  /// Throws InputError if the address cannot be used, or needs a token and there is none.
  HttpServer(const ControlConfig& config, Handler handler);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  /// HOST:PORT
  [[nodiscard]] std::string address() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace beadloop
