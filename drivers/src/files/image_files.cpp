#include "drivers/image_files.hpp"

#include <algorithm>

#include "files/readers.hpp"
#include "files/series.hpp"

namespace beadloop {
namespace {

class Still final : public Movie {
 public:
  explicit Still(Image image) : image_(std::move(image)) {}
  [[nodiscard]] ImageFormat format() const override { return image_.view().format; }
  [[nodiscard]] std::int64_t frames() const override { return 1; }
  void read(std::int64_t /*index*/, const MutableImageView& into) override {
    copy_pixels(image_.view(), into);
  }

 private:
  Image image_;
};

std::unique_ptr<Movie> open_by_content(const Path& path, const MovieOptions& options, bool part_of_series) {
  if (!options.raw.empty()) return open_raw(path, options);
  std::string start(4, '\0');
  start.resize(std::fread(start.data(), 1, start.size(), open_input(path).get()));
  if (start.starts_with("II") || start.starts_with("MM")) return open_tiff(path, options, part_of_series);
  if (start >= "P1" && start < "P8") return open_netpbm(path, options);
  if (start.starts_with("\x89PNG")) return std::make_unique<Still>(read_png(path, options));
  if (start.starts_with("\xFF\xD8")) return std::make_unique<Still>(read_jpeg(path, options));
  throw InputError("{}", start.empty()
                             ? "the file is empty"
                             : "is not a TIFF, Netpbm, PNG or JPEG image; for raw frames, give --raw");
}

/// One file, whose errors and warnings carry its name.
class NamedMovie final : public Movie {
 public:
  NamedMovie(Path path, MovieOptions options, bool part_of_series) : path_(std::move(path)) {
    options.warn = [&, warn = options.warn](const std::string& text) { warn(path_.string() + ": " + text); };
    movie_ = about_file(path_, [&] { return open_by_content(path_, options, part_of_series); });
  }
  [[nodiscard]] ImageFormat format() const override { return movie_->format(); }
  [[nodiscard]] std::int64_t frames() const override { return movie_->frames(); }
  void read(std::int64_t index, const MutableImageView& into) override {
    about_file(path_, [&] { movie_->read(index, into); });
  }

 private:
  Path path_;
  std::unique_ptr<Movie> movie_;
};

/// Files that follow one another: single images, or the parts of a long movie.
class Series final : public Movie {
 public:
  Series(const Path& path, const MovieOptions& options) : files_(files_of_movie(path, options)) {
    options_ = about_file(path, [&] { return choose_files(files_, options); });
    format_ = open(0).format();
    // Counting the frames of every file would mean opening each of a million images twice.
    const bool stills = file_->frames() == 1;
    for (std::size_t i = 0; i < files_.size(); ++i) {
      const bool last = i + 1 == files_.size();
      try {
        starts_.push_back(starts_.back() + (stills && !last ? 1 : open(i).frames()));
      } catch (const InputError& error) {
        if (!last) throw;
        options.warn(fmt::format("{}; leaving out this last file", error.what()));
      }
    }
    options_.warn = MovieOptions().warn;
  }

  [[nodiscard]] ImageFormat format() const override { return format_; }
  [[nodiscard]] std::int64_t frames() const override { return starts_.back(); }

  void read(std::int64_t index, const MutableImageView& into) override {
    const std::size_t i = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    Movie& file = open(i);
    if (file.frames() > starts_[i + 1] - starts_[i]) {
      throw InputError("{}: has {} frames, but the files before it have one each", files_[i].string(),
                       file.frames());
    }
    if (file.format() != format_) {
      throw InputError("{}: is {}, but the first image is {}", files_[i].string(), file.format().describe(),
                       format_.describe());
    }
    file.read(index - starts_[i], into);
  }

 private:
  Movie& open(std::size_t index) {
    if (!file_ || index != opened_)
      file_ = std::make_unique<NamedMovie>(files_[index], options_, files_.size() > 1);
    opened_ = index;
    return *file_;
  }

  std::vector<Path> files_;
  MovieOptions options_;
  ImageFormat format_;
  /// Each file's first frame, and then the end.
  std::vector<std::int64_t> starts_{0};
  std::unique_ptr<Movie> file_;
  std::size_t opened_ = 0;
};

}  // namespace

std::unique_ptr<Movie> open_movie(const Path& path, const MovieOptions& options) {
  if (is_series(path)) return std::make_unique<Series>(path, options);
  return std::make_unique<NamedMovie>(path, options, false);
}

}  // namespace beadloop
