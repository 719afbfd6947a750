#include "formats/hdf5_movie.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "hdf5_file.hpp"

namespace beadloop {
namespace {

// A block of frames takes about this much, unless one chunk of the file is larger. The file is open only
// while a block is read, since no other thread can use the library meanwhile.
constexpr std::size_t kMovieBlockBytes = std::size_t{16} << 20;
constexpr std::size_t kMaxMovieBlockBytes = std::size_t{256} << 20;

std::string only_movie_in(const Hdf5File& file) {
  if (const std::string format = file.text("format"); format.starts_with("beadloop"))
    throw InputError("is a {}, and no movie", format);
  // No image is narrower than this, but tables are.
  constexpr hsize_t kMinSidePx = 16;
  std::array<std::vector<std::string>, 2> found;
  for (const std::string& name : file.all_datasets()) {
    const Hdf5File::Shape shape = file.shape(name.c_str());
    if (shape.size() >= 2 && std::min(shape.back(), shape[shape.size() - 2]) >= kMinSidePx)
      found[shape.size() > 2 ? 0 : 1].push_back(name);
  }
  const std::vector<std::string>& names = found[found[0].empty() ? 1 : 0];
  if (names.empty()) throw InputError("the HDF5 file has no dataset of frames, rows and columns");
  constexpr std::size_t kMaxListed = 12;
  if (names.size() > 1)
    throw InputError("has {} datasets of images; choose one with --dataset: {}", names.size(),
                     fmt::join(std::span(names).first(std::min(names.size(), kMaxListed)), ", "));
  return names[0];
}

class Hdf5Movie final : public StoredMovie {
 public:
  Hdf5Movie(Path path, std::string dataset) : path_(std::move(path)), name_(std::move(dataset)) {
    const Hdf5File file = Hdf5File::open(path_);
    if (name_.empty()) name_ = only_movie_in(file);
    const Hdf5File::Shape shape = file.shape(name_.c_str());
    const auto is_long = [](hsize_t length) { return length != 1; };
    if (shape.size() < 2 || (shape.size() > 3 && std::any_of(shape.begin() + 1, shape.end() - 2, is_long)))
      throw InputError("its dataset {} has the shape ({}), and not frames, rows and columns", name_,
                       fmt::join(shape, ", "));
    check_image_size(static_cast<std::int64_t>(shape.back()),
                     static_cast<std::int64_t>(shape[shape.size() - 2]));
    is_one_image_ = shape.size() == 2;
    frames_ = is_one_image_ ? 1 : static_cast<std::int64_t>(std::min<hsize_t>(shape[0], kEndless));
    if (frames_ == 0) throw InputError("its dataset {} has no frames", name_);
    format_ = {static_cast<int>(shape.back()), static_cast<int>(shape[shape.size() - 2]), PixelType::f32};
    const Hdf5File::Storage storage = file.storage(name_.c_str());
    if (storage.is_unsigned && storage.bytes <= 2)
      format_ = ImageFormat::of_depth(format_.width, format_.height, 8 * static_cast<int>(storage.bytes));
    const std::size_t chunk =
        is_one_image_
            ? 1
            : std::clamp<std::size_t>(storage.rows_in_chunk, 1, kMaxMovieBlockBytes / format_.bytes() + 1);
    block_frames_ = static_cast<std::int64_t>(
        std::max<std::size_t>(kMovieBlockBytes / format_.bytes() / chunk, 1) * chunk);
  }

  [[nodiscard]] ImageFormat format() const override { return format_; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }
  [[nodiscard]] std::string kind() const override { return "the HDF5 dataset " + name_; }

  void read(std::int64_t index, const MutableImageView& into) override {
    if (const std::int64_t first = index - index % block_frames_; first != block_first_) {
      const std::int64_t count = std::min(block_frames_, frames_ - first);
      const hsize_t rows = is_one_image_ ? format_.height : count;
      block_first_ = -1;
      block_.resize(count * format_.bytes());
      with_pixel_type(format_.type, [&]<class Pixel>(Pixel) {
        Hdf5File::open(path_).read_rows(
            name_.c_str(), first, rows,
            std::span(reinterpret_cast<Pixel*>(block_.data()), block_.size() / sizeof(Pixel)));
      });
      block_first_ = first;
    }
    copy_pixels({&block_[(index - block_first_) * format_.bytes()], format_, format_.row_bytes()}, into);
  }

 private:
  Path path_;
  std::string name_;
  ImageFormat format_;
  bool is_one_image_ = false;
  std::int64_t frames_ = 0;
  std::int64_t block_frames_ = 1;
  std::int64_t block_first_ = -1;
  std::vector<std::byte> block_;
};

}  // namespace

bool is_hdf5(const Path& path) {
  return Hdf5File::is_one(path);
}

std::unique_ptr<StoredMovie> open_hdf5_movie(const Path& path, const std::string& dataset) {
  return std::make_unique<Hdf5Movie>(path, dataset);
}

}  // namespace beadloop
