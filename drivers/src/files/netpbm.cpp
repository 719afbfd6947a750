#include <fstream>
#include <limits>
#include <utility>

#include "files/grey.hpp"
#include "files/readers.hpp"

namespace beadloop {
namespace {

struct Header {
  ImageFormat format;
  int samples = 1;
  /// Those that are not transparency.
  int channels = 1;
  bool colour = false;
  bool plain = false;
};

/// The file ended in the middle of a frame.
struct Cut {};

/// A PGM, PPM or PAM file. Several images may follow one another.
class NetpbmMovie final : public StoredMovie {
 public:
  NetpbmMovie(const Path& path, const MovieOptions& options)
      : file_(path, std::ios::binary), size_(std::filesystem::file_size(path)) {
    try {
      first_ = read_header();
      grey_ = Grey(first_.channels, first_.colour, options);
      file_.seekg(0);
      while ((file_ >> std::ws).peek() == 'P') next_frame(nullptr);
    } catch (const Cut&) {
      warn_of_cut(options, next_);
    }
    frames_ = next_;
  }

  [[nodiscard]] ImageFormat format() const override { return first_.format; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }
  [[nodiscard]] std::string kind() const override { return "a Netpbm file"; }

  void read(std::int64_t index, const MutableImageView& into) override {
    if (index < next_) {
      file_.clear();
      file_.seekg(0);
      next_ = 0;
    }
    try {
      while (next_ < index) next_frame(nullptr);
      next_frame(&into);
    } catch (const Cut&) {
      throw InputError("frame {} cannot be read", next_);
    }
  }

 private:
  template <class Token = std::uint32_t>
  Token read_token() {
    while ((file_ >> std::ws).peek() == '#') file_.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    Token token{};
    if (file_ >> token) return token;
    if (file_.eof()) throw Cut();
    throw InputError("frame {} is damaged: it has text where a number belongs", next_);
  }

  Header read_header() {
    (file_ >> std::ws).ignore();
    const char kind = read_token<char>();
    if (kind < '2' || kind > '7' || kind == '4')
      throw InputError("frame {} is not a PGM, PPM or PAM image", next_);
    std::uint32_t width = 0;
    std::uint32_t height = 0;
    std::uint32_t highest = 0;
    std::uint32_t samples = kind == '3' || kind == '6' ? 3 : 1;
    std::string type = samples == 3 ? "RGB" : "";
    if (kind != '7') {
      for (std::uint32_t* field : {&width, &height, &highest}) *field = read_token();
    }
    for (std::string key; kind == '7' && (key = read_token<std::string>()) != "ENDHDR";) {
      if (key == "WIDTH") width = read_token();
      if (key == "HEIGHT") height = read_token();
      if (key == "DEPTH") samples = read_token();
      if (key == "MAXVAL") highest = read_token();
      if (key == "TUPLTYPE") type = read_token<std::string>();
    }
    if (file_.ignore().eof()) throw Cut();
    check_image_size(width, height);
    if (highest < 1 || highest > 65535)
      throw InputError("the highest value must be 1 to 65535, not {}", highest);
    if (samples < 1 || samples > 64) throw InputError("the depth must be 1 to 64, not {}", samples);
    const int channels = static_cast<int>(samples) - (samples > 1 && type.ends_with("_ALPHA") ? 1 : 0);
    return {{static_cast<int>(width), static_cast<int>(height),
             highest < 256 ? PixelType::u8 : PixelType::u16, static_cast<float>(highest)},
            static_cast<int>(samples),
            channels,
            channels == 3 && type.starts_with("RGB"),
            kind < '5'};
  }

  /// Reads a frame, or passes over it if `into` is null.
  void next_frame(const MutableImageView* into) {
    const Header header = read_header();
    if (header.format != format() || header.samples != first_.samples) {
      throw InputError("frame {} is {} with {} samples, but the first is {} with {}", next_,
                       header.format.describe(), header.samples, format().describe(), first_.samples);
    }
    const auto bytes = static_cast<std::streamoff>(format().bytes() * header.samples);
    if (!header.plain && std::cmp_greater(std::streamoff(file_.tellg()) + bytes, size_)) throw Cut();
    if (!header.plain && into == nullptr) {
      file_.seekg(bytes, std::ios::cur);
    } else {
      read_rows(header.plain, into);
    }
    ++next_;
  }

  void read_rows(bool plain, const MutableImageView* into) {
    std::vector<std::uint16_t> row(static_cast<std::size_t>(format().width) * first_.samples);
    for (int y = 0; y < format().height; ++y) {
      plain ? read_plain(row) : read_binary(row);
      if (into == nullptr) continue;
      with_pixel_type(format().type, [&]<class Pixel>(Pixel) {
        for (int x = 0; x < first_.format.width; ++x)
          into->row<Pixel>(y)[x] =
              grey_.of<Pixel>([&](int sample) { return row[x * first_.samples + sample]; });
      });
    }
  }

  void read_plain(std::span<std::uint16_t> row) {
    for (std::uint16_t& sample : row) {
      const std::uint32_t value = read_token();
      if (static_cast<float>(value) > format().full_scale)
        throw InputError("frame {} has a value above its highest", next_);
      sample = static_cast<std::uint16_t>(value);
    }
  }

  void read_binary(std::span<std::uint16_t> row) {
    const bool wide = format().type == PixelType::u16;
    std::vector<std::uint8_t> bytes(row.size() * (wide ? 2 : 1));
    if (!file_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) throw Cut();
    for (std::size_t i = 0; i < row.size(); ++i)
      row[i] = wide ? bytes[2 * i] << 8 | bytes[2 * i + 1] : bytes[i];
  }

  std::ifstream file_;
  std::uintmax_t size_;
  Header first_;
  Grey grey_{1, false, {}};
  std::int64_t frames_ = 0;
  std::int64_t next_ = 0;
};

}  // namespace

std::unique_ptr<StoredMovie> open_netpbm(const Path& path, const MovieOptions& options) {
  return std::make_unique<NetpbmMovie>(path, options);
}

}  // namespace beadloop
