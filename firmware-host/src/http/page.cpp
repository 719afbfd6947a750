#include "http/page.hpp"

#include <map>

namespace beadloop {
namespace {

constexpr std::string_view kManualPath = "/manual/";

std::optional<std::string_view> built_in(std::string_view path) {
  static const std::map<std::string_view, std::string_view> files{
#include "page_files.inc"
  };
  const auto file = files.find(path == "/" ? "index.html" : path.substr(path.starts_with('/') ? 1 : 0));
  return file == files.end() ? std::nullopt : std::optional(file->second);
}

std::string media_type_of(const Path& file) {
  static const std::map<Path, const char*> types{{".css", "text/css; charset=utf-8"},
                                                 {".html", "text/html; charset=utf-8"},
                                                 {".js", "text/javascript; charset=utf-8"},
                                                 {".json", "application/json"},
                                                 {".png", "image/png"}};
  const auto type = types.find(file.extension());
  return type == types.end() ? "text/plain; charset=utf-8" : type->second;
}

Response manual_file(Path name) try {
  if (!name.has_filename()) name /= "index.html";
  if (name.is_absolute() || std::ranges::count(name, Path("..")) > 0) throw InputError("it is outside");
  const Path prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  // Its theme has scripts within the pages. None of its text comes from a run.
  return {200, read_bytes(prefix / "share/beadloop/manual" / name), media_type_of(name),
          "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"};
} catch (const std::exception&) {
  return Response::error(404, "the manual has no such file, or is not installed in share/beadloop/manual");
}

}  // namespace

bool is_of_the_page(std::string_view path) {
  return path.starts_with(kManualPath) || built_in(path);
}

Response page_file(std::string_view path) {
  if (const std::optional<std::string_view> text = built_in(path))
    return {200, std::string(*text), media_type_of(path == "/" ? "index.html" : path)};
  return manual_file(path.substr(kManualPath.size()));
}

}  // namespace beadloop
