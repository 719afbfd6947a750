#include "core/files.hpp"

#include <array>
#include <cerrno>
#include <cstring>

namespace beadloop {

File open_input(const Path& path) {
  File file(std::fopen(path.c_str(), "rb"));
  if (!file) throw InputError("cannot be read: {}", std::strerror(errno));
  if (std::filesystem::is_directory(path)) throw InputError("is a folder, not a file");
  return file;
}

namespace {

std::string read_all(const Path& path, bool as_text) {
  const File file = open_input(path);
  std::string text;
  std::array<char, 4096> block{};
  while (std::feof(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw InputError("cannot be read: {}", std::strerror(errno));
    if (as_text && text.find('\0', text.size() - std::min(text.size(), block.size())) != std::string::npos) {
      throw InputError("is not UTF-8 text");
    }
  }
  return text;
}

}  // namespace

std::string read_bytes(const Path& path) {
  return read_all(path, false);
}

std::string read_text(const Path& path) {
  return read_all(path, true);
}

}  // namespace beadloop
