#pragma once

#include <vector>

#include "core/files.hpp"

namespace beadloop {

/// The one place where a run writes, and from which a request may have a file read.
class DataFolder {
 public:
  /// Makes the folder. With an empty path, nothing can be written.
  explicit DataFolder(Path folder);

  /// A path at which there is no file: NAME-DATE-TIME, perhaps a number, and the extension. Throws InputError
  /// for a name that could lead elsewhere.
  [[nodiscard]] Path free_path(const std::string& name, const std::string& extension) const;
  /// Makes such a file.
  [[nodiscard]] std::pair<Path, File> create(const std::string& name, const std::string& extension) const;

  /// A file without a name, to write and read.
  [[nodiscard]] File scratch() const;

  /// Throws InputError unless free_path() would take this name.
  void check(const std::string& name) const;

  /// Throws InputError for a name that could lead elsewhere.
  [[nodiscard]] Path path_of(const std::string& file) const;
  /// The names of its files with this extension, the newest first.
  [[nodiscard]] std::vector<std::string> files(const std::string& extension) const;

  [[nodiscard]] bool exists() const { return !folder_.empty(); }

 private:
  Path folder_;
};

/// Files that are removed again, unless what they were made for succeeds.
class TentativeFiles {
 public:
  TentativeFiles() = default;
  ~TentativeFiles();
  TentativeFiles(const TentativeFiles&) = delete;
  TentativeFiles& operator=(const TentativeFiles&) = delete;

  void add(Path path) { paths_.push_back(std::move(path)); }
  void keep() { paths_.clear(); }

 private:
  std::vector<Path> paths_;
};

}  // namespace beadloop
