#pragma once

#include <tiffio.h>

#include <memory>
#include <string>

#include "core/files.hpp"

namespace beadloop {

using TiffHandle = std::unique_ptr<TIFF, void (*)(TIFF*)>;

/// Null on failure. From now on libtiff prints nothing.
TiffHandle open_tiff_handle(const Path& path, const char* mode);

/// What libtiff last complained of on this thread.
const std::string& last_tiff_error();

/// A scalar tag, or TIFF's default for it, or else `fallback`.
template <class T>
T tiff_field(TIFF* tiff, std::uint32_t tag, T fallback = {}) {
  TIFFGetFieldDefaulted(tiff, tag, &fallback);
  return fallback;
}

}  // namespace beadloop
