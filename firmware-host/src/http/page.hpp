// The live page, which is built into the program, and the manual, which is installed beside it.
#pragma once

#include "http/http_server.hpp"

namespace beadloop {

/// Whether the path is one of the page's files, or lies in the manual. It touches no disk.
bool is_of_the_page(std::string_view path);

/// For such a path.
Response page_file(std::string_view path);

}  // namespace beadloop
