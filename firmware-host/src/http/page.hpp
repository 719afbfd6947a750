#pragma once

#include <optional>

#include "http/http_server.hpp"

namespace beadloop {

/// One of the live page's files, which are built into the program.
std::optional<Response> page_file(const std::string& path);

}  // namespace beadloop
