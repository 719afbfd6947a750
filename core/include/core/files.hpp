#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

#include "core/error.hpp"

namespace beadloop {

using Path = std::filesystem::path;

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

/// Throws InputError with the cause if the file cannot be read or is a folder.
File open_input(const Path& path);

/// Makes a new file's name outlive a power cut.
void sync_name(const Path& path);

/// Throws InputError if it is too large.
std::string read_bytes(const Path& path, std::size_t most_mb = 512);

inline constexpr const char* kNotText =
    "is not UTF-8 text; save it as \"CSV UTF-8\" in a spreadsheet, or with the encoding UTF-8 in an editor";

/// Throws InputError at the first NUL, so that a movie given in place of a list is not read to its end,
/// or if it is too large.
std::string read_text(const Path& path, std::size_t most_mb = 32);

/// Runs `body`, and puts the file's name in front of any InputError that it throws.
template <class Body>
decltype(auto) about_file(const Path& path, Body&& body) {
  try {
    return body();
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

}  // namespace beadloop
