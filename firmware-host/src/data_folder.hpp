#pragma once

#include "core/files.hpp"

namespace beadloop {

/// The one place where a run writes.
class DataFolder {
 public:
  /// Makes the folder. With an empty path, nothing can be written.
  explicit DataFolder(Path folder);

  /// Makes a file that was not there: NAME-DATE-TIME, perhaps a number, and the extension. Throws InputError
  /// for a name that could lead elsewhere.
  [[nodiscard]] std::pair<Path, File> create(const std::string& name, const std::string& extension) const;

  /// A file without a name, to write and read.
  [[nodiscard]] File scratch() const;

  /// Throws InputError unless create() would take this name.
  void check(const std::string& name) const;

  [[nodiscard]] bool exists() const { return !folder_.empty(); }

 private:
  Path folder_;
};

}  // namespace beadloop
