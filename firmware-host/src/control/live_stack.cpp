#include "control/live_stack.hpp"

#include <unistd.h>

namespace beadloop {

void LiveStack::add(const ImageView& frame, double z_um) {
  copy_pixels(frame, frame_.pixels());
  const auto bytes = static_cast<ssize_t>(format().bytes());
  errno = ENOSPC;
  if (pwrite(fileno(file_.get()), frame_.view().data, bytes, frames() * bytes) != bytes)
    throw std::system_error(errno, std::generic_category(), "storing the focus stack");
  z_um_.push_back(z_um);
}

void LiveStack::read(std::int64_t index, const MutableImageView& into) {
  const auto bytes = static_cast<ssize_t>(format().bytes());
  if (pread(fileno(file_.get()), frame_.pixels().data, bytes, index * bytes) != bytes)
    throw std::system_error(errno, std::generic_category(), "reading the focus stack");
  copy_pixels(frame_.view(), into);
}

}  // namespace beadloop
