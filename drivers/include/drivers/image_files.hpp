#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/files.hpp"
#include "core/movie.hpp"
#include "core/setting.hpp"

namespace beadloop {

struct MovieOptions {
  /// Both count from 0. A colour image's channels are red, green and blue; without a choice it is made grey.
  std::optional<int> channel;
  std::optional<int> position;
  /// WIDTHxHEIGHT:FORMAT[:HEADER_BYTES], for files that do not describe themselves.
  std::string raw;
  /// Told of frames that are left out. The text names the file.
  std::function<void(const std::string&)> warn = [](const std::string&) {};

  static void declare(auto& s, auto&& visit) {
    visit({"channel", 0, 1e6, "Which of several channels to read, from 0"}, s.channel);
    visit({"position", 0, 1e6, "Which of several stage positions to read, from 0"}, s.position);
    visit({"raw", "WIDTHxHEIGHT:FORMAT[:HEADER_BYTES], for raw frames"}, s.raw);
  }
};

/// Opens a TIFF, Netpbm, PNG or JPEG file by its content, or a folder or pattern of such files in natural
/// order. Only one frame is in memory at a time. Every InputError, now or from read(), names the file.
std::unique_ptr<Movie> open_movie(const Path& path, const MovieOptions& options = {});

/// The files that open_movie() would read.
std::vector<Path> files_of_movie(const Path& path, const MovieOptions& options);

}  // namespace beadloop
