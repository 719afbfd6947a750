// NumPy's format for one array.
#include <algorithm>
#include <cstring>

#include "files/grey.hpp"
#include "files/readers.hpp"

namespace beadloop {
namespace {

/// What follows a key of the header, up to a letter.
std::string entry_of(const std::string& header, const std::string& key, char first, char last) {
  const std::size_t at = header.find("'" + key + "':");
  const std::size_t start = at == std::string::npos ? at : header.find(first, at + key.size() + 3);
  const std::size_t end = start == std::string::npos ? start : header.find(last, start + 1);
  if (end == std::string::npos)
    throw InputError("the NumPy file's header is damaged, or is not that of an array of numbers");
  return header.substr(start + 1, end - start - 1);
}

class NpyMovie final : public StoredMovie {
 public:
  NpyMovie(const Path& path, const MovieOptions& options) : file_(open_input(path)) {
    const std::string header = read_header();
    const std::string type = entry_of(header, "descr", '\'', '\'');
    constexpr std::array kTypes{"u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f4", "f8"};
    if (type.size() != 3 || std::ranges::count(kTypes, type.substr(1)) == 0)
      throw InputError("holds '{}', and not integers or floats of 32 or 64 bits", type.substr(0, 20));
    if (header.find("'fortran_order': True") != std::string::npos)
      throw InputError("is stored column by column; save numpy.ascontiguousarray() of it");
    is_big_endian_ = type[0] == '>';
    letter_ = type[1];
    sample_bytes_ = type[2] - '0';

    const std::vector<std::int64_t> shape = shape_in(entry_of(header, "shape", '(', ')'));
    check_image_size(shape[2], shape[1]);
    samples_ = static_cast<int>(shape[3]);
    grey_ = Grey(std::min(samples_, 3), samples_ >= 3, options);
    format_ = {static_cast<int>(shape[2]), static_cast<int>(shape[1]), PixelType::f32};
    if (letter_ == 'u' && sample_bytes_ <= 2)
      format_ = ImageFormat::of_depth(format_.width, format_.height, 8 * sample_bytes_);
    row_.resize(static_cast<std::size_t>(format_.width) * samples_ * sample_bytes_);
    frames_ = std::min<std::int64_t>(
        shape[0], static_cast<std::int64_t>((file_size(path) - start_) / (row_.size() * format_.height)));
    if (frames_ < shape[0] || frames_ == 0) warn_of_cut(options, frames_);
  }

  [[nodiscard]] ImageFormat format() const override { return format_; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }
  [[nodiscard]] std::string kind() const override { return "a NumPy file"; }

  void read(std::int64_t index, const MutableImageView& into) override {
    fseeko(file_.get(), static_cast<off_t>(start_ + index * row_.size() * format_.height), SEEK_SET);
    for (int y = 0; y < format_.height; ++y) {
      if (std::fread(row_.data(), row_.size(), 1, file_.get()) != 1)
        throw InputError("frame {} cannot be read", index);
      for (auto sample = row_.begin(); is_big_endian_ && sample != row_.end(); sample += sample_bytes_)
        std::reverse(sample, sample + sample_bytes_);
      if (samples_ == 1 &&
          (format_.type != PixelType::f32 || (letter_ == 'f' && sample_bytes_ == sizeof(float)))) {
        std::ranges::copy(row_, into.row(y));
        continue;
      }
      with_pixel_type(format_.type, [&]<class Pixel>(Pixel) {
        for (int x = 0; x < format_.width; ++x)
          into.row<Pixel>(y)[x] =
              grey_.of<Pixel>([&](int sample) { return value_at(x * samples_ + sample); });
      });
    }
  }

 private:
  std::string read_header() {
    constexpr std::uint32_t kMaxHeaderBytes = 1 << 16;
    std::array<std::uint8_t, 8> magic{};
    std::uint32_t bytes = 0;
    const auto take = [&](void* into, std::size_t count) {
      if (count > kMaxHeaderBytes || std::fread(into, 1, count, file_.get()) != count)
        throw InputError("the NumPy file is cut short or damaged");
      start_ += count;
    };
    take(magic.data(), magic.size());
    take(&bytes, magic[6] == 1 ? 2 : 4);
    std::string header(std::min(bytes, kMaxHeaderBytes), '\0');
    take(header.data(), bytes);
    return header;
  }

  /// As frames, rows, columns and samples.
  static std::vector<std::int64_t> shape_in(const std::string& text) {
    std::vector<std::int64_t> shape;
    for (std::size_t at = 0; (at = text.find_first_of("0123456789", at)) != std::string::npos;
         at = text.find(',', at))
      shape.push_back(std::strtoll(&text[at], nullptr, 10));
    // No image is so narrow that its width could be taken for its colours.
    if (shape.size() < 3 || (shape.back() != 1 && shape.back() != 3 && shape.back() != 4)) shape.push_back(1);
    for (std::size_t i = shape.size() - std::min<std::size_t>(shape.size(), 3); i-- > 0;) {
      if (shape[i] == 1 && shape.size() > 4) shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(i));
    }
    if (shape.size() == 3) shape.insert(shape.begin(), 1);
    if (shape.size() != 4)
      throw InputError(
          "has the shape ({}), and does not say which axis is time; save frames, rows and columns alone",
          text.substr(0, 80));
    return shape;
  }

  [[nodiscard]] double value_at(std::size_t index) const {
    const auto as = [&](auto value) {
      std::memcpy(&value, &row_[index * sample_bytes_], std::min<std::size_t>(sample_bytes_, sizeof value));
      return value;
    };
    if (letter_ == 'f') return sample_bytes_ == sizeof(float) ? as(float{}) : as(double{});
    const int spare_bits = 64 - 8 * sample_bytes_;
    return letter_ == 'u' ? static_cast<double>(as(std::uint64_t{}))
                          : static_cast<double>(as(std::int64_t{}) << spare_bits >> spare_bits);
  }

  File file_;
  std::size_t start_ = 0;
  bool is_big_endian_ = false;
  char letter_ = 'u';
  int sample_bytes_ = 1;
  int samples_ = 1;
  Grey grey_{1, false, {}};
  ImageFormat format_;
  std::int64_t frames_ = 0;
  std::vector<std::byte> row_;
};

}  // namespace

std::unique_ptr<StoredMovie> open_npy(const Path& path, const MovieOptions& options) {
  return std::make_unique<NpyMovie>(path, options);
}

}  // namespace beadloop
