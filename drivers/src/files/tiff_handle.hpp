#pragma once

#include <tiffio.h>

#include <memory>
#include <string>

#include "core/files.hpp"

namespace beadloop {

using TiffHandle = std::unique_ptr<TIFF, void (*)(TIFF*)>;

/// Null on failure.
TiffHandle create_tiff(const Path& path, bool big);

/// A file as libtiff gets to see it. It is read and not mapped, or all of it would count as our memory.
class TiffSource {
 public:
  explicit TiffSource(const Path& path);

  /// Starts at the directory at this offset, or at the first if it is 0. Null on failure.
  /// The source must outlive the handle, and serves only the newest one.
  TiffHandle open(std::uint64_t first_directory);

  /// Whether libtiff has asked for bytes beyond the end, since the opening.
  [[nodiscard]] bool ran_out() const { return ran_out_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// Until the next opening, libtiff gets the bytes this far beyond those that it asks for.
  void shift(std::uint64_t bytes) { shift_ = bytes; }

 private:
  tmsize_t read(void* into, tmsize_t count);

  File file_;
  std::uint64_t size_;
  std::uint64_t position_ = 0;
  std::uint64_t shift_ = 0;
  /// What libtiff reads in place of the file's own first bytes.
  std::string header_;
  bool ran_out_ = false;
};

/// What libtiff last complained of on this thread.
const std::string& last_tiff_error();

/// A scalar tag, or TIFF's default for it, or else `fallback`.
template <class T>
T tiff_field(TIFF* tiff, std::uint32_t tag, T fallback = {}) {
  TIFFGetFieldDefaulted(tiff, tag, &fallback);
  return fallback;
}

}  // namespace beadloop
