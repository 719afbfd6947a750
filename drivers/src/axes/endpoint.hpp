#pragma once

#include <boost/asio/io_context.hpp>
#include <string>

#include "core/address.hpp"

namespace beadloop {

template <class Protocol>
typename Protocol::endpoint endpoint_of(boost::asio::io_context& context, const std::string& address) {
  const auto [host, port] = host_and_port(address);
  using Resolver = typename Protocol::resolver;
  return *Resolver(context).resolve(host, std::to_string(port), Resolver::numeric_service).begin();
}

}  // namespace beadloop
