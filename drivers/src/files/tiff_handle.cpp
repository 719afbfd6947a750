#include "tiff_handle.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace beadloop {
namespace {

thread_local std::string last_error;

int remember(TIFF* /*tiff*/, void* /*user*/, const char* /*module*/, const char* format, va_list arguments) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  last_error = text.data();
  return 1;
}

/// The global handlers belong to whichever program we are part of.
auto quiet() {
  std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                       TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), remember, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  return options;
}

}  // namespace

TiffHandle create_tiff(const Path& path, bool big) {
  return {TIFFOpenExt(path.c_str(), big ? "w8" : "w", quiet().get()), TIFFClose};
}

TiffSource::TiffSource(const Path& path) : file_(open_input(path)), size_(std::filesystem::file_size(path)) {}

TiffHandle TiffSource::open(std::uint64_t first_directory) {
  header_.clear();
  position_ = shift_ = 0;
  ran_out_ = false;
  if (first_directory != 0) {
    // The header ends with the first directory's offset, which is 4 bytes long or, in a BigTIFF, 8.
    std::string header(16, '\0');
    read(header.data(), 16);
    const std::size_t bytes = header[2] == 43 || header[3] == 43 ? 8 : 4;
    for (std::size_t i = 0; i < bytes; ++i) {
      header[bytes + (header[0] == 'I' ? i : bytes - 1 - i)] = static_cast<char>(first_directory >> 8 * i);
    }
    header_ = header;
    position_ = 0;
  }
  const auto on_read = [](thandle_t self, void* into, tmsize_t count) {
    return static_cast<TiffSource*>(self)->read(into, count);
  };
  const auto on_seek = [](thandle_t handle, toff_t offset, int from) {
    TiffSource& self = *static_cast<TiffSource*>(handle);
    if (from == SEEK_END) offset += self.size_;
    return self.position_ = from == SEEK_CUR ? self.position_ + offset : offset;
  };
  const auto on_size = [](thandle_t self) { return static_cast<TiffSource*>(self)->size_; };
  const auto on_close = [](thandle_t) { return 0; };
  const auto on_write = [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; };
  return {TIFFClientOpenExt("TIFF", "rm", this, on_read, on_write, on_seek, on_close, on_size, nullptr,
                            nullptr, quiet().get()),
          TIFFClose};
}

tmsize_t TiffSource::read(void* into, tmsize_t count) {
  const tmsize_t got =
      std::max<tmsize_t>(pread(fileno(file_.get()), into, count, static_cast<off_t>(position_ + shift_)), 0);
  if (position_ < header_.size()) header_.copy(static_cast<char*>(into), got, position_);
  ran_out_ = ran_out_ || position_ + shift_ + count > size_;
  position_ += got;
  return got;
}

const std::string& last_tiff_error() {
  return last_error;
}

}  // namespace beadloop
