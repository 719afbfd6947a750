#include "core/files.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace beadloop {

File open_input(const Path& path) {
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw InputError("cannot be read: {}", std::strerror(errno));
  if (std::filesystem::is_directory(path)) throw InputError("is a folder, not a file");
  return file;
}

void sync_name(const Path& path) {
  if (const File folder(std::fopen(absolute(path).parent_path().c_str(), "re")); folder)
    fsync(fileno(folder.get()));
}

namespace {

std::string read_all(const Path& path, bool as_text, std::size_t most_mb) {
  const File file = open_input(path);
  const auto check_size = [&](std::size_t bytes) {
    if (bytes >> 20 >= most_mb)
      throw InputError("has over {} MB, which is too large for a file of its kind", most_mb);
  };
  std::string text;
  if (is_regular_file(path) && !as_text) check_size(file_size(path));
  std::array<char, 4096> block{};
  while (std::feof(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw InputError("cannot be read: {}", std::strerror(errno));
    check_size(text.size());
    if (as_text && text.find('\0', text.size() - std::min(text.size(), block.size())) != std::string::npos) {
      throw InputError("{}", kNotText);
    }
  }
  return text;
}

}  // namespace

std::string read_bytes(const Path& path, std::size_t most_mb) {
  return read_all(path, false, most_mb);
}

std::string read_text(const Path& path, std::size_t most_mb) {
  return read_all(path, true, most_mb);
}

}  // namespace beadloop
