#include "core/address.hpp"

#include <charconv>

#include "core/error.hpp"

namespace beadloop {

HostAndPort host_and_port(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const std::string digits = address.substr(colon + 1);
  const char* end = digits.data() + digits.size();
  std::uint16_t port = 0;
  if (const auto [stop, error] = std::from_chars(digits.data(), end, port);
      error != std::errc() || stop != end)
    throw InputError("the address '{}' is not [HOST:]PORT with a port up to 65535", address);
  if (colon == std::string::npos || colon == 0) return {"127.0.0.1", port};
  const std::string host = address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  return {bracketed ? host.substr(1, host.size() - 2) : host, port};
}

}  // namespace beadloop
