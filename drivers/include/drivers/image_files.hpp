#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/files.hpp"
#include "core/setting.hpp"
#include "core/stored_movie.hpp"

namespace beadloop {

struct MovieOptions {
  /// Both count from 0. A colour image's channels are red, green and blue; without a choice it is made grey.
  std::optional<int> channel;
  std::optional<int> position;
  /// WIDTHxHEIGHT:FORMAT[:HEADER_BYTES], for files that do not describe themselves.
  std::string raw;
  std::optional<int> bits;
  bool channels_as_frames = false;
  std::string dataset;
  /// Told of frames that are left out. The text names the file.
  std::function<void(const std::string&)> warn = [](const std::string&) {};

  static void declare(auto& s, auto&& visit) {
    visit({"channel", 0, 1e6, "Which of several channels to read, from 0"}, s.channel);
    visit({"position", 0, 1e6, "Which of several stage positions to read, from 0"}, s.position);
    visit({"raw", "WIDTHxHEIGHT:FORMAT[:HEADER_BYTES], for raw frames"}, s.raw);
    visit({"bits", 1, 16, "The camera's bit depth, which tells what is saturated"}, s.bits);
    visit({"channels_as_frames", "Read the channels as frames, for a stack that is wrongly labelled"},
          s.channels_as_frames);
    visit({"dataset", "Which dataset of an HDF5 file to read"}, s.dataset);
  }
};

/// Opens a file by its content, or a folder or pattern of files. docs/files.md has the kinds and the rules.
/// Only one frame is in memory at a time. Every InputError, now or from read(), names the file.
std::unique_ptr<StoredMovie> open_movie(const Path& path, const MovieOptions& options = {});

/// Does the same for a file that another library reads.
std::unique_ptr<StoredMovie> open_movie_with(const std::function<std::unique_ptr<StoredMovie>()>& open,
                                             const Path& path, const MovieOptions& options);

/// The files that open_movie() may read.
std::vector<Path> files_of_movie(const Path& path, const MovieOptions& options);

}  // namespace beadloop
