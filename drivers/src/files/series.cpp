// A movie in several files: single images, or the parts of a long movie.
#include "files/series.hpp"

#include <glob.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "files/file_names.hpp"

namespace beadloop {
namespace {

bool has_video_ending(const Path& file) {
  const std::string ending = boost::to_lower_copy(file.extension().string());
  return ending == ".avi" || ending == ".mkv" || ending == ".mov" || ending == ".mp4";
}

std::vector<Path> images_in(const Path& folder, bool raw) {
  using Names = std::set<std::string>;
  const Names extensions =
      raw ? Names{".raw", ".bin", ".dat"}
          : Names{".tif", ".tiff", ".btf", ".pgm", ".ppm", ".pam", ".pnm", ".png", ".jpg", ".jpeg", ".bmp"};
  std::vector<Path> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (extensions.contains(boost::to_lower_copy(entry.path().extension().string())) && !hidden)
      files.push_back(entry.path());
  }
  if (error) throw InputError("{}: cannot be read: {}", folder.string(), error.message());
  if (files.empty() && !raw) {
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
      if (has_video_ending(entry.path()) || boost::to_lower_copy(entry.path().extension().string()) == ".npy")
        files.push_back(entry.path());
    }
  }
  if (files.empty())
    throw InputError("{}: the folder holds no {} file", folder.string(),
                     raw ? ".raw, .bin or .dat" : "TIFF, Netpbm, PNG, JPEG, BMP, NumPy or video");
  return files;
}

std::vector<Path> matches_of(const Path& pattern) {
  // A folder that is there is meant as it is written, whatever its name holds.
  Path folder = pattern.parent_path();
  while (!folder.empty() && !is_directory(folder)) folder = folder.parent_path();
  std::string literal = folder;
  for (const char* sign : {"\\", "[", "*", "?"}) boost::replace_all(literal, sign, std::string("\\") + sign);
  const std::string rest = pattern.string().substr(folder.string().size());
  // Brackets that match nothing as a set may be part of the names.
  for (const std::string& tail : {rest, boost::replace_all_copy(rest, "[", "\\[")}) {
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
    if (glob((literal + tail).c_str(), GLOB_NOSORT, nullptr, &found) == 0)
      return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
  }
  throw InputError("{}: no file matches", pattern.string());
}

class Series final : public StoredMovie {
 public:
  Series(const Path& path, const MovieOptions& options) : options_(options) {
    MovieOptions about = options;
    about.warn = [&](const std::string& text) { options.warn(path.string() + ": " + text); };
    std::vector<Path> paths = files_of_movie(path, options);
    // What the files say of themselves counts before their names.
    about_file(path, [&] {
      std::ranges::sort(paths);
      has_labels_ = contents_of(paths[paths.size() / 2]).is_labelled;
      if (has_labels_) paths = chosen_by_labels(paths);
      files_ = chosen_by_names(
          read_names(std::move(paths), [&](const Path& file) { return is_still(file); }, about));
    });
    count_frames(options);
    if (const std::vector<std::int64_t> numbers = numbers_with_gaps(files_); !numbers.empty()) {
      const auto gap =
          std::ranges::adjacent_find(numbers, [](std::int64_t a, std::int64_t b) { return b != a + 1; }) -
          numbers.begin();
      if (starts_.back() == std::ssize(files_)) numbers_ = numbers;
      about.warn(fmt::format(
          "{} files are missing from the numbering, the first after {}; {}",
          numbers.back() + 1 - std::ssize(numbers), files_[gap].path.filename().string(),
          numbers_.empty() ? "the frames are numbered on without a gap" : "the frames keep their numbers"));
    }
    options_.warn = MovieOptions().warn;
  }

  [[nodiscard]] ImageFormat format() const override { return format_; }
  [[nodiscard]] std::int64_t frames() const override { return starts_.back(); }
  [[nodiscard]] std::string kind() const override {
    if (files_.size() == 1) return files_[0].path.filename();
    return fmt::format("{} files, {} to {}", files_.size(), files_[0].path.filename().string(),
                       files_.back().path.filename().string());
  }
  /// A time that a part counts by itself would start again with the next.
  [[nodiscard]] Stamp stamp() const override {
    return has_labels_ || files_.size() == 1 ? file_->stamp() : Stamp();
  }
  [[nodiscard]] std::int64_t number_of(std::int64_t index) const override {
    return numbers_.empty() ? index : numbers_[index];
  }
  [[nodiscard]] int camera_bits() const override { return camera_bits_; }

  void read(std::int64_t index, const MutableImageView& into) override {
    const std::size_t i = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    Movie& file = open(i);
    if (file.frames() > starts_[i + 1] - starts_[i])
      throw InputError("{}: has {} frames, but the files before it have one each", files_[i].path.string(),
                       file.frames());
    if (file.format() != format_)
      throw InputError("{}: is {}, but the first image is {}", files_[i].path.string(),
                       file.format().describe(), format_.describe());
    file.read(index - starts_[i], into);
  }

 private:
  /// Of one that cannot be read, nothing is known. That is told when its frames are counted.
  TiffContents contents_of(const Path& file) try {
    return options_.raw.empty() && is_tiff(file) ? tiff_contents(file, names_) : TiffContents();
  } catch (const InputError&) {
    return {};
  }

  bool is_still(const Path& file) { return contents_of(file).pages < 2 && !has_video_ending(file); }

  /// The indices of those of the chosen channel and position, as far as they differ in these. A choice that
  /// is `used_up` is not left for each file.
  std::vector<std::size_t> choose_among(std::span<const Plane> planes, bool used_up) {
    MovieOptions own{.channels_as_frames = options_.channels_as_frames};
    for (const auto& [member, choice] :
         {std::pair(&Plane::channel, &MovieOptions::channel), {&Plane::position, &MovieOptions::position}}) {
      if (std::ranges::count(planes, planes[0].*member, member) == std::ssize(planes)) continue;
      own.*choice = options_.*choice;
      if (used_up) (options_.*choice).reset();
    }
    return choose_planes(planes, own);
  }

  std::vector<Path> chosen_by_labels(std::span<const Path> paths) {
    std::vector<Plane> planes;
    std::vector<std::size_t> owners;
    std::set<Path> chosen;
    for (std::size_t i = 0; i < paths.size(); ++i) {
      const TiffContents contents = contents_of(paths[i]);
      if (contents.is_labelled) {
        planes.insert(planes.end(), contents.planes.begin(), contents.planes.end());
        owners.resize(planes.size(), i);
      } else {
        chosen.insert(paths[i]);
      }
    }
    for (const std::size_t i : choose_among(planes, false)) chosen.insert(paths[owners[i]]);
    return {chosen.begin(), chosen.end()};
  }

  std::vector<NamedFile> chosen_by_names(const std::vector<NamedFile>& files) {
    std::vector<Plane> planes(files.size());
    std::ranges::transform(files, planes.begin(), &NamedFile::plane);
    std::vector<NamedFile> chosen;
    for (const std::size_t i : choose_among(planes, true)) chosen.push_back(files[i]);
    return chosen;
  }

  void count_frames(const MovieOptions& options) {
    format_ = open(0).format();
    camera_bits_ = file_->camera_bits();
    // Counting the frames of every file would mean opening each of a million images twice.
    const bool stills = file_->frames() == 1 && is_still(files_[0].path);
    for (std::size_t i = 0; i < files_.size(); ++i) {
      const bool last = i + 1 == files_.size();
      try {
        starts_.push_back(starts_.back() + (stills && !last ? 1 : open(i).frames()));
      } catch (const InputError& error) {
        if (!last) throw;
        options.warn(fmt::format("{}; leaving out this last file", error.what()));
        files_.pop_back();
      }
    }
  }

  StoredMovie& open(std::size_t index) {
    if (!file_ || index != opened_)
      file_ = open_file(files_[index].path, options_, files_.size() > 1 || has_labels_ ? &names_ : nullptr);
    opened_ = index;
    return *file_;
  }

  /// Those that are left for each file.
  MovieOptions options_;
  std::vector<NamedFile> files_;
  PlaneNames names_;
  bool has_labels_ = false;
  ImageFormat format_;
  int camera_bits_ = 0;
  /// Each file's first frame, and then the end.
  std::vector<std::int64_t> starts_{0};
  /// Each frame's, if there are gaps.
  std::vector<std::int64_t> numbers_;
  std::unique_ptr<StoredMovie> file_;
  std::size_t opened_ = 0;
};

}  // namespace

bool is_series(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ||
         (!std::filesystem::exists(path, ignored) && path.string().find_first_of("*?[") != std::string::npos);
}

std::vector<Path> files_of_movie(const Path& path, const MovieOptions& options) {
  if (!is_series(path)) return {path};
  return std::filesystem::is_directory(path) ? images_in(path, !options.raw.empty()) : matches_of(path);
}

std::unique_ptr<StoredMovie> open_series(const Path& path, const MovieOptions& options) {
  return std::make_unique<Series>(path, options);
}

}  // namespace beadloop
