#pragma once

#include <fmt/format.h>

#include "core/files.hpp"

namespace beadloop {

/// An output that appears whole or not at all. It is written beside its target and renamed by commit();
/// without that call the target is untouched. A pipe or a device is written directly.
class AtomicFile {
 public:
  /// Throws InputError if the target cannot be written.
  explicit AtomicFile(const Path& target);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  [[nodiscard]] const Path& target() const { return target_; }
  /// For a library that opens files by name. It must close the file before commit().
  [[nodiscard]] const Path& temporary_path() const { return temporary_; }

  void write(std::string_view bytes);

  template <class... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    write(fmt::format(format, std::forward<Args>(args)...));
  }

  void commit();

 private:
  [[noreturn]] void fail() const;

  Path target_;
  Path temporary_;
  File file_;
};

}  // namespace beadloop
