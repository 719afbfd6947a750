#include "drivers/image_files.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <set>

#include "readers.hpp"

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

std::unique_ptr<Movie> open_by_content(const Path& path) {
  std::string start(4, '\0');
  start.resize(std::fread(start.data(), 1, start.size(), open_input(path).get()));
  if (start.starts_with("II") || start.starts_with("MM")) return open_tiff(path);
  if (start.starts_with("P5") || start.starts_with("P2")) return open_pgm(path);
  if (start.starts_with("\x89PNG")) return std::make_unique<Still>(read_png(path));
  if (start.starts_with("\xFF\xD8")) return std::make_unique<Still>(read_jpeg(path));
  throw InputError("{}", start.empty() ? "the file is empty" : "is not a TIFF, PGM, PNG or JPEG image");
}

/// One file, whose errors carry its name.
class NamedMovie final : public Movie {
 public:
  explicit NamedMovie(Path path)
      : path_(std::move(path)), movie_(about_file(path_, [&] { return open_by_content(path_); })) {}
  [[nodiscard]] ImageFormat format() const override { return movie_->format(); }
  [[nodiscard]] std::int64_t frames() const override { return movie_->frames(); }
  void read(std::int64_t index, const MutableImageView& into) override {
    about_file(path_, [&] { movie_->read(index, into); });
  }

 private:
  Path path_;
  std::unique_ptr<Movie> movie_;
};

std::vector<Path> images_in(const Path& folder) {
  const std::set<std::string> extensions{".tif", ".tiff", ".pgm", ".png", ".jpg", ".jpeg"};
  std::vector<Path> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    std::string extension = entry.path().extension();
    for (char& letter : extension)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (extensions.contains(extension) && !hidden) files.push_back(entry.path());
  }
  if (error) throw InputError("{}: cannot be read: {}", folder.string(), error.message());
  if (files.empty()) throw InputError("{}: the folder holds no TIFF, PGM, PNG or JPEG file", folder.string());
  std::ranges::sort(files, [](const Path& a, const Path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

/// A folder with one frame in each file.
class FolderMovie final : public Movie {
 public:
  explicit FolderMovie(const Path& folder)
      : files_(images_in(folder)), format_(NamedMovie(files_[0]).format()) {}
  [[nodiscard]] ImageFormat format() const override { return format_; }
  [[nodiscard]] std::int64_t frames() const override { return std::ssize(files_); }
  void read(std::int64_t index, const MutableImageView& into) override {
    const Path& path = files_[index];
    NamedMovie file(path);
    if (file.frames() != 1) {
      throw InputError("{}: has {} frames, but each file of a folder must have one", path.string(),
                       file.frames());
    }
    if (file.format() != format_) {
      throw InputError("{}: is {}, but the folder's first image is {}", path.string(),
                       file.format().describe(), format_.describe());
    }
    file.read(0, into);
  }

 private:
  std::vector<Path> files_;
  ImageFormat format_;
};

}  // namespace

std::unique_ptr<Movie> open_movie(const Path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return std::make_unique<FolderMovie>(path);
  return std::make_unique<NamedMovie>(path);
}

}  // namespace beadloop
