#include "http/page.hpp"

#include <map>

namespace beadloop {

std::optional<Response> page_file(const std::string& path) {
  static const std::map<std::string_view, std::string_view> files{
#include "page_files.inc"
  };
  const auto file =
      files.find(path == "/" ? "index.html" : std::string_view(path).substr(path.starts_with('/') ? 1 : 0));
  if (file == files.end()) return std::nullopt;
  const std::string_view extension = file->first.substr(file->first.rfind('.') + 1);
  return Response{200, std::string(file->second),
                  fmt::format("text/{}; charset=utf-8", extension == "js" ? "javascript" : extension)};
}

}  // namespace beadloop
