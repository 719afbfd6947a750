#include "tiff_handle.hpp"

#include <array>

namespace beadloop {
namespace {

thread_local std::string last_error;

void remember(const char* /*module*/, const char* format, va_list arguments) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  last_error = text.data();
}

}  // namespace

TiffHandle open_tiff_handle(const Path& path, const char* mode) {
  TIFFSetErrorHandler(remember);
  TIFFSetWarningHandler(nullptr);
  return {TIFFOpen(path.c_str(), mode), TIFFClose};
}

const std::string& last_tiff_error() {
  return last_error;
}

}  // namespace beadloop
