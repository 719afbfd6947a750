#include "engine/live/data_folder.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <cstdlib>
#include <map>

namespace beadloop {

DataFolder::DataFolder(Path folder) : folder_(std::move(folder)) {
  std::error_code error;
  if (!folder_.empty()) create_directories(folder_, error);
  if (!error) return;
  // systemd names the one place that it has made for the service.
  const char* own = std::getenv("STATE_DIRECTORY");
  throw InputError("{}: cannot be made a folder: {}{}", folder_.string(), error.message(),
                   own == nullptr ? "" : fmt::format("; the service can write only under {}", own));
}

Path DataFolder::path_of(const std::string& file) const {
  if (folder_.empty()) throw InputError("the configuration needs a folder in [data] to write to");
  const auto is_barred = [](unsigned char letter) { return letter < ' ' || letter == '/' || letter == '\\'; };
  if (file.empty() || file[0] == '.' || std::ranges::any_of(file, is_barred))
    throw InputError("a name must have some letters, no slash, and no dot at its start");
  return folder_ / file;
}

void DataFolder::check(const std::string& name) const {
  constexpr std::size_t kLongestName = 100;
  std::ignore = path_of(name);
  if (name.size() > kLongestName) throw InputError("a name must have 1 to {} bytes", kLongestName);
}

Path DataFolder::free_path(const std::string& name, const std::string& extension) const {
  check(name);
  const std::string stem = fmt::format("{}-{:%Y%m%d-%H%M%S}", name, fmt::localtime(std::time(nullptr)));
  for (int copy = 1;; ++copy) {
    Path path = folder_ / (copy == 1 ? stem + extension : fmt::format("{}-{}{}", stem, copy, extension));
    if (!std::filesystem::exists(symlink_status(path))) return path;
  }
}

std::pair<Path, File> DataFolder::create(const std::string& name, const std::string& extension) const {
  for (;;) {
    Path path = free_path(name, extension);
    File file(std::fopen(path.c_str(), "w+bxe"));
    if (!file && errno == EEXIST) continue;
    if (!file) throw std::system_error(errno, std::generic_category(), path.string());
    sync_name(path);
    return {std::move(path), std::move(file)};
  }
}

std::vector<std::string> DataFolder::files(const std::string& extension) const {
  std::multimap<std::filesystem::file_time_type, std::string, std::greater<>> by_age;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    if (entry.path().extension() == extension)
      by_age.emplace(entry.last_write_time(ignored), entry.path().filename());
  }
  std::vector<std::string> names;
  for (const auto& entry : by_age) names.push_back(entry.second);
  return names;
}

TentativeFiles::~TentativeFiles() {
  for (const Path& path : paths_) std::remove(path.c_str());
}

File DataFolder::scratch() const {
  auto [path, file] = create("scratch", "");
  remove(path);
  return std::move(file);
}

}  // namespace beadloop
