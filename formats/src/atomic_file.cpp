#include "formats/atomic_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>
#include <system_error>

namespace beadloop {

namespace fs = std::filesystem;

AtomicFile::AtomicFile(const Path& target) : target_(target), temporary_(target) {
  std::error_code ignored;
  const fs::file_status existing = fs::status(target, ignored);
  const bool replaceable = !fs::exists(existing) || fs::is_regular_file(existing);
  if (replaceable) {
    // Renaming over a link would replace the link and not the file.
    if (fs::exists(existing)) target_ = fs::canonical(target);
    temporary_ = fmt::format("{}.{:08x}.partial", target_.string(), std::random_device()());
  }
  const bool read_only = fs::exists(existing) && access(target.c_str(), W_OK) != 0;
  if (!read_only && target.has_filename())
    file_.reset(std::fopen(temporary_.c_str(), replaceable ? "wbxe" : "wbe"));
  if (!file_) {
    throw InputError("{}: cannot be written: {}", target.string(),
                     target.has_filename() ? std::strerror(errno) : "it has no file name");
  }
  if (fs::is_regular_file(existing)) fs::permissions(temporary_, existing.permissions(), ignored);
}

AtomicFile::~AtomicFile() {
  if (temporary_ != target_) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail();
}

void AtomicFile::commit() {
  if (std::fflush(file_.get()) != 0) fail();
  if (temporary_ == target_) return;
  if (fsync(fileno(file_.get())) != 0 || std::rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_ = target_;
  sync_name(target_);
}

void AtomicFile::fail() const {
  throw std::system_error(errno, std::generic_category(), target_.string());
}

}  // namespace beadloop
