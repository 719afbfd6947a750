#include <endian.h>

#include <cctype>
#include <fstream>
#include <limits>

#include "readers.hpp"

namespace beadloop {
namespace {

/// A PGM file, binary or plain. Several images may follow one another.
class PgmMovie final : public Movie {
 public:
  explicit PgmMovie(const Path& path)
      : file_(path, std::ios::binary), size_(std::filesystem::file_size(path)) {
    format_ = read_header();
    file_.seekg(0);
    while ((file_ >> std::ws).peek() == 'P') next_frame(nullptr);
    frames_ = next_;
  }

  [[nodiscard]] ImageFormat format() const override { return format_; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }

  void read(std::int64_t index, const MutableImageView& into) override {
    if (index < next_) {
      file_.clear();
      file_.seekg(0);
      next_ = 0;
    }
    while (next_ < index) next_frame(nullptr);
    next_frame(&into);
  }

 private:
  std::uint32_t read_number() {
    while ((file_ >> std::ws).peek() == '#') file_.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    std::uint32_t number = 0;
    if (!(file_ >> number)) throw InputError("frame {} of the PGM file is cut short or damaged", next_);
    return number;
  }

  ImageFormat read_header() {
    (file_ >> std::ws).ignore();
    const int kind = file_.get();
    if (kind != '2' && kind != '5') throw InputError("frame {} is not a PGM image", next_);
    plain_ = kind == '2';
    const std::uint32_t width = read_number();
    const std::uint32_t height = read_number();
    const std::uint32_t highest = read_number();
    check_image_size(width, height);
    if (highest < 1 || highest > 65535)
      throw InputError("the PGM's highest value must be 1 to 65535, not {}", highest);
    file_.ignore();
    return {static_cast<int>(width), static_cast<int>(height), highest < 256 ? PixelType::u8 : PixelType::u16,
            static_cast<float>(highest)};
  }

  /// Reads a frame, or passes over it if `into` is null.
  void next_frame(const MutableImageView* into) {
    if (const ImageFormat format = read_header(); format != format_) {
      throw InputError("frame {} is {}, but the first is {}", next_, format.describe(), format_.describe());
    }
    if (plain_) {
      read_plain(into);
    } else if (!file_.good() || static_cast<std::uintmax_t>(file_.tellg()) + format_.bytes() > size_) {
      throw InputError("frame {} of the PGM file is cut short", next_);
    } else if (into != nullptr) {
      read_binary(*into);
    } else {
      file_.seekg(static_cast<std::streamoff>(format_.bytes()), std::ios::cur);
    }
    ++next_;
  }

  void read_plain(const MutableImageView* into) {
    with_pixel_type(format_.type, [&]<class Pixel>(Pixel) {
      for (int y = 0; y < format_.height; ++y) {
        for (int x = 0; x < format_.width; ++x) {
          const auto value = static_cast<float>(read_number());
          if (value > format_.full_scale)
            throw InputError("frame {} has a value above the PGM's highest", next_);
          if (into != nullptr) into->row<Pixel>(y)[x] = static_cast<Pixel>(value);
        }
      }
    });
  }

  void read_binary(const MutableImageView& into) {
    for (int y = 0; y < format_.height; ++y) {
      if (!file_.read(into.row<char>(y), static_cast<std::streamsize>(format_.row_bytes()))) {
        throw InputError("frame {} of the PGM file cannot be read", next_);
      }
      if (format_.type != PixelType::u16) continue;
      std::uint16_t* row = into.row<std::uint16_t>(y);
      for (int x = 0; x < format_.width; ++x) row[x] = be16toh(row[x]);
    }
  }

  std::ifstream file_;
  std::uintmax_t size_;
  ImageFormat format_;
  bool plain_ = false;
  std::int64_t frames_ = 0;
  std::int64_t next_ = 0;
};

}  // namespace

std::unique_ptr<Movie> open_pgm(const Path& path) {
  return std::make_unique<PgmMovie>(path);
}

}  // namespace beadloop
