#include <algorithm>
#include <numeric>

#include "files/readers.hpp"
#include "files/tiff_labels.hpp"
#include "files/tiff_page.hpp"

namespace beadloop {
namespace {

// libtiff remembers every directory that it has seen, so a long movie is reopened now and then,
// as if it began at the current page.
constexpr std::int64_t kPagesPerOpening = 256;

/// Where a page's pixels lie in the file.
struct Extent {
  std::uint64_t start;
  std::uint64_t end;

  explicit Extent(TIFF* tiff) : start(TIFFGetStrileOffset(tiff, 0)) {
    const std::uint32_t last =
        (TIFFIsTiled(tiff) != 0 ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff)) - 1;
    end = TIFFGetStrileOffset(tiff, last) + TIFFGetStrileByteCount(tiff, last);
  }
};

class TiffMovie final : public StoredMovie {
 public:
  /// It counts the pages. choose() must come next, for it to be read.
  TiffMovie(const Path& path, PlaneNames* series)
      : source_(path), labels_(first_page(), path, series != nullptr ? *series : own_names_) {
    is_of_a_set_ = labels_.is_of_a_set(tiff_.get());
    fault_ = survey();
    if (frames_ < labels_.announced() && labels_.may_be_contiguous()) look_behind_first_page();
    if (frames_ < labels_.announced() && fault_ == nullptr && series == nullptr) fault_ = "cut short";
    if (frame_bytes_ > 0 && frames_ == labels_.announced()) fault_ = nullptr;
    if (frames_ == 0) warn_of_cut({}, 0);
  }

  [[nodiscard]] TiffContents contents() const {
    TiffContents found{{}, frames_, is_of_a_set_};
    for (const Plane& plane : planes_) {
      if (std::ranges::count(found.planes, plane) == 0) found.planes.push_back(plane);
    }
    return found;
  }

  void choose(const MovieOptions& options, bool is_alone) {
    rewind();
    // A channel is a set of pages, or else a sample of each pixel.
    MovieOptions of_pages{.position = options.position, .channels_as_frames = options.channels_as_frames};
    MovieOptions of_samples{.warn = options.warn};
    const bool in_pages = std::ranges::any_of(planes_, [](const Plane& plane) { return plane.channel > 0; });
    (in_pages ? of_pages : of_samples).channel = options.channel;
    pages_ = choose_planes(planes_, of_pages);
    if (planes_.size() == 1) pages_.clear();
    if (std::ssize(times_) == frames_ && !std::ranges::is_sorted(times_)) {
      if (pages_.empty()) {
        pages_.resize(frames_);
        std::iota(pages_.begin(), pages_.end(), 0);
      }
      std::ranges::sort(pages_, {}, [&](std::size_t page) { return std::pair(times_[page], page); });
    }
    if (!pages_.empty()) frames_ = std::ssize(pages_);
    planes_ = {};
    times_ = {};
    turn_to(0);
    format_ = tiff_page_format(tiff_.get());
    grey_ = tiff_page_grey(tiff_.get(), of_samples);
    camera_bits_ = labels_.page_of(tiff_.get(), at_page_).camera_bits;
    if (fault_ != nullptr) warn_of_cut(options, frames_, fault_);
    if (labels_.continues() && is_alone && !options.position && !options.channel)
      options.warn("is one file of several; to read them all, give their folder or a pattern");
  }

  [[nodiscard]] std::string kind() const override { return "a TIFF file"; }
  [[nodiscard]] Stamp stamp() const override { return labels_.page_of(tiff_.get(), at_page_).stamp; }
  [[nodiscard]] int camera_bits() const override { return camera_bits_; }
  [[nodiscard]] ImageFormat format() const override { return format_; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }

  void read(std::int64_t index, const MutableImageView& into) override {
    turn_to(index);
    ImageFormat format = tiff_page_format(tiff_.get());
    format.full_scale = format_.full_scale;
    if (format != format_)
      throw InputError("frame {} is {}, but the first is {}", index, format.describe(), format_.describe());
    if (!read_tiff_page(tiff_.get(), grey_, into)) fail(index);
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

  TIFF* first_page() {
    rewind();
    return tiff_.get();
  }

  /// Passes over previews. libtiff takes a link that is cut off for the end of the file.
  bool next_page() {
    const auto is_preview = [&] {
      return (tiff_field<std::uint32_t>(tiff_.get(), TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
    };
    do {
      if (TIFFReadDirectory(tiff_.get()) == 0 || source_.ran_out()) return false;
    } while (is_preview() && tiff_field<std::uint32_t>(tiff_.get(), TIFFTAG_IMAGEWIDTH) < first_width_);
    if (++page_ % kPagesPerOpening == 0) open(TIFFCurrentDirOffset(tiff_.get()));
    return true;
  }

  /// Labels are kept only if they differ, so that a plain movie costs no memory for its length.
  void count_page() {
    const TiffLabels::Page page = labels_.page_of(tiff_.get(), frames_);
    const Plane& plane = page.plane;
    if (page.time >= 0) times_.push_back(page.time);
    if (planes_.empty() || planes_.size() > 1 || plane != planes_[0]) {
      planes_.resize(frames_, planes_.empty() ? plane : planes_[0]);
      planes_.push_back(plane);
    }
    ++frames_;
  }

  /// Counts the whole pages. Returns what is wrong with the rest, if there is any.
  const char* survey() {
    first_width_ = tiff_field<std::uint32_t>(tiff_.get(), TIFFTAG_IMAGEWIDTH);
    // No file has room for more directories than this, unless they form a loop.
    for (const auto most = static_cast<std::int64_t>(source_.size() / 32); frames_ <= most;) {
      const Extent pixels(tiff_.get());
      if (pixels.end > source_.size()) return "cut short";
      if (frames_ == 1) second_ = {pixels.start, TIFFCurrentDirOffset(tiff_.get())};
      count_page();
      if (TIFFLastDirectory(tiff_.get()) != 0) return nullptr;
      if (next_page()) continue;
      if (source_.ran_out()) return "cut short";
      const bool preview_last = tiff_field<std::uint32_t>(tiff_.get(), TIFFTAG_SUBFILETYPE) != 0 &&
                                TIFFLastDirectory(tiff_.get()) != 0;
      return preview_last ? nullptr : "damaged";
    }
    throw InputError("the TIFF file is damaged: its pages form a loop");
  }

  /// ImageJ and tifffile write the first page's directory, then all pixels, and then the other directories
  /// unless the file is over 4 GB.
  void look_behind_first_page() {
    rewind();
    const Extent pixels(tiff_.get());
    const std::uint64_t bytes =
        TIFFScanlineSize64(tiff_.get()) * tiff_field<std::uint32_t>(tiff_.get(), TIFFTAG_IMAGELENGTH);
    const bool in_a_row =
        tiff_field<std::uint16_t>(tiff_.get(), TIFFTAG_COMPRESSION) == COMPRESSION_NONE &&
        TIFFCurrentDirOffset(tiff_.get()) < pixels.start && pixels.start + bytes <= pixels.end &&
        (frames_ == 1 || (second_.pixels == pixels.start + bytes && second_.directory > second_.pixels));
    if (!in_a_row || bytes == 0) return;
    frame_bytes_ = bytes;
    const auto whole = static_cast<std::int64_t>(
        ((frames_ == 1 ? source_.size() : second_.directory) - pixels.start) / bytes);
    while (frames_ < std::min(whole, labels_.announced())) count_page();
  }

  void turn_to(std::int64_t frame) {
    const auto page = pages_.empty() ? frame : static_cast<std::int64_t>(pages_[frame]);
    at_page_ = page;
    if (frame_bytes_ > 0) return source_.shift(page * frame_bytes_);
    if (page < page_) rewind();
    while (page_ < page) {
      if (!next_page()) fail(frame);
    }
  }

  TiffSource source_;
  TiffHandle tiff_{nullptr, TIFFClose};
  /// The page of libtiff's directory, and that of the frame. They differ if the file has just one directory.
  std::int64_t page_ = 0;
  std::int64_t at_page_ = 0;
  PlaneNames own_names_;
  TiffLabels labels_;
  bool is_of_a_set_ = false;
  /// What is wrong with the end of the file, or null.
  const char* fault_ = nullptr;
  int camera_bits_ = 0;
  std::vector<int> times_;
  std::uint32_t first_width_ = 0;
  /// Where the second page lies.
  struct {
    std::uint64_t pixels = 0;
    std::uint64_t directory = 0;
  } second_;
  std::vector<Plane> planes_;
  /// Not 0 if all frames are read through the first page, this far apart.
  std::uint64_t frame_bytes_ = 0;
  /// The page of each frame, or empty if every page is one.
  std::vector<std::size_t> pages_;
  std::int64_t frames_ = 0;
  ImageFormat format_;
  Grey grey_{1, false, {}};
};

}  // namespace

std::unique_ptr<StoredMovie> open_tiff(const Path& path, const MovieOptions& options, PlaneNames* series) {
  auto movie = std::make_unique<TiffMovie>(path, series);
  movie->choose(options, series == nullptr);
  return movie;
}

TiffContents tiff_contents(const Path& path, PlaneNames& series) {
  return TiffMovie(path, &series).contents();
}

}  // namespace beadloop
