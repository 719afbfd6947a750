#include <cstdlib>
#include <string_view>

#include "readers.hpp"
#include "tiff_page.hpp"

namespace beadloop {
namespace {

// libtiff remembers every directory that it has seen, so a long movie is reopened now and then,
// as if it began at the current page.
constexpr std::int64_t kPagesPerOpening = 256;

/// A count from the description that ImageJ writes, or 1.
std::int64_t imagej_count(TIFF* tiff, const std::string& key) {
  const std::string_view text = tiff_field<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION, "");
  const std::size_t at = text.find('\n' + key + '=');
  if (!text.starts_with("ImageJ=") || at == std::string_view::npos) return 1;
  return std::strtoll(&text[at + key.size() + 2], nullptr, 10);
}

class TiffMovie final : public Movie {
 public:
  explicit TiffMovie(const Path& path) : source_(path) {
    rewind();
    format_ = tiff_page_format(tiff_.get());
    if (const std::int64_t channels = imagej_count(tiff_.get(), "channels"); channels > 1) {
      throw InputError("the stack has {} channels; save the one with the beads on its own", channels);
    }
    const std::int64_t announced = imagej_count(tiff_.get(), "images");
    // No file has room for more directories than this, unless they form a loop.
    const auto most_pages = static_cast<std::int64_t>(std::filesystem::file_size(path) / 32);
    while (TIFFLastDirectory(tiff_.get()) == 0) {
      if (page_ > most_pages) throw InputError("the TIFF file is damaged: its pages form a loop");
      next_page();
    }
    frames_ = page_ + 1;
    if (announced > frames_) {
      throw InputError(
          "the ImageJ stack announces {} frames but has {} TIFF page{}; it is cut short, or over 4 GB "
          "and needs saving as BigTIFF",
          announced, frames_, frames_ == 1 ? "" : "s");
    }
  }

  [[nodiscard]] ImageFormat format() const override { return format_; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }

  void read(std::int64_t index, const MutableImageView& into) override {
    if (index < page_) rewind();
    while (page_ < index) next_page();
    ImageFormat format = tiff_page_format(tiff_.get());
    format.full_scale = format_.full_scale;
    if (format != format_)
      throw InputError("frame {} is {}, but the first is {}", index, format.describe(), format_.describe());
    if (!read_tiff_page(tiff_.get(), into)) fail(index);
  }

 private:
  [[noreturn]] void fail(std::int64_t frame) const {
    if (source_.ran_out()) throw InputError("the TIFF file is cut short at frame {}", frame);
    throw InputError("the TIFF file is damaged at frame {}: {}", frame, last_tiff_error());
  }

  void open(std::uint64_t first_directory) {
    tiff_ = source_.open(first_directory);
    if (!tiff_ || source_.ran_out()) fail(page_);
  }

  void rewind() {
    page_ = 0;
    open(0);
  }

  void next_page() {
    ++page_;
    // libtiff takes a link to the next page that is cut off for the end of the file.
    if (TIFFReadDirectory(tiff_.get()) == 0 || source_.ran_out()) fail(page_);
    if (page_ % kPagesPerOpening == 0) open(TIFFCurrentDirOffset(tiff_.get()));
  }

  TiffSource source_;
  TiffHandle tiff_{nullptr, TIFFClose};
  ImageFormat format_;
  std::int64_t frames_ = 0;
  std::int64_t page_ = 0;
};

}  // namespace

std::unique_ptr<Movie> open_tiff(const Path& path) {
  return std::make_unique<TiffMovie>(path);
}

}  // namespace beadloop
