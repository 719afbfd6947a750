#include <charconv>

#include "drivers/pixel_codes.hpp"
#include "files/planes.hpp"
#include "files/readers.hpp"

namespace beadloop {
namespace {

/// Frames that lie end to end, after a header that is passed over.
class RawMovie final : public StoredMovie {
 public:
  RawMovie(const Path& path, const MovieOptions& options) : file_(open_input(path)) {
    parse(options.raw);
    choose_planes(std::vector<Plane>(1), options);
    const std::size_t bytes = code_.bytes(static_cast<std::size_t>(format_.width) * format_.height);
    const std::uintmax_t size = std::filesystem::file_size(path);
    const std::uintmax_t pixel_bytes = size - std::min(size, header_bytes_);
    frames_ = static_cast<std::int64_t>(pixel_bytes / bytes);
    if (frames_ == 0 || pixel_bytes % bytes != 0)
      warn_of_cut(options, frames_, "of another shape, or cut short");
    stored_.resize(bytes);
  }

  [[nodiscard]] ImageFormat format() const override { return format_; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }
  [[nodiscard]] std::string kind() const override { return "raw frames"; }

  void read(std::int64_t index, const MutableImageView& into) override {
    if (fseeko(file_.get(), static_cast<off_t>(header_bytes_ + index * stored_.size()), SEEK_SET) != 0 ||
        std::fread(stored_.data(), stored_.size(), 1, file_.get()) != 1) {
      throw InputError("frame {} cannot be read", index);
    }
    unpack(code_, stored_.data(), 0, into);
  }

 private:
  void parse(const std::string& spec) {
    const auto refuse = [&] {
      throw InputError(
          "raw frames are described as WIDTHxHEIGHT:FORMAT[:HEADER_BYTES], such as 640x480:u16, not '{}'",
          spec);
    };
    std::string_view rest = spec;
    const auto field = [&](char end) {
      const std::string_view text = rest.substr(0, rest.find(end));
      rest.remove_prefix(std::min(text.size() + 1, rest.size()));
      if (text.empty()) refuse();
      return text;
    };
    const auto number = [&](char end) {
      const std::string_view text = field(end);
      std::uintmax_t value = 0;
      const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      if (error != std::errc() || stop != text.data() + text.size()) refuse();
      return value;
    };
    const std::uintmax_t width = number('x');
    const std::uintmax_t height = number(':');
    check_image_size(width, height);
    code_ = pixel_code(field(':'));
    if (!rest.empty()) header_bytes_ = number('\0');
    format_ = code_.format(static_cast<int>(width), static_cast<int>(height));
  }

  File file_;
  PixelCode code_{};
  ImageFormat format_;
  std::uintmax_t header_bytes_ = 0;
  std::int64_t frames_ = 0;
  std::vector<std::byte> stored_;
};

}  // namespace

std::unique_ptr<StoredMovie> open_raw(const Path& path, const MovieOptions& options) {
  return std::make_unique<RawMovie>(path, options);
}

}  // namespace beadloop
