#pragma once

#include <boost/asio/io_context.hpp>
#include <string>

#include "core/error.hpp"

namespace beadloop {

/// Of [HOST:]PORT. Without a host it is loopback. Throws InputError if it is malformed.
inline std::pair<std::string, std::string> host_and_port(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const std::string host = colon == std::string::npos ? "127.0.0.1" : address.substr(0, colon);
  const std::string port = address.substr(colon + 1);
  if (port.empty() || port.size() > 5 || port.find_first_not_of("0123456789") != std::string::npos ||
      std::stoi(port) > UINT16_MAX)
    throw InputError("the address '{}' is not HOST:PORT", address);
  return {host.starts_with('[') ? host.substr(1, host.size() - 2) : host, port};
}

template <class Protocol>
typename Protocol::endpoint endpoint_of(boost::asio::io_context& context, const std::string& address) {
  const auto [host, port] = host_and_port(address);
  using Resolver = typename Protocol::resolver;
  return *Resolver(context).resolve(host, port, Resolver::numeric_service).begin();
}

}  // namespace beadloop
