#include "drivers/image_files.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "files/series.hpp"

namespace beadloop {
namespace {

class Still final : public StoredMovie {
 public:
  Still(Image image, const char* kind) : image_(std::move(image)), kind_(kind) {}
  [[nodiscard]] ImageFormat format() const override { return image_.view().format; }
  [[nodiscard]] std::int64_t frames() const override { return 1; }
  [[nodiscard]] std::string kind() const override { return kind_; }
  void read(std::int64_t /*index*/, const MutableImageView& into) override {
    copy_pixels(image_.view(), into);
  }

 private:
  Image image_;
  const char* kind_;
};

std::string first_bytes_of(const Path& path) {
  std::string start(1024, '\0');
  start.resize(std::fread(start.data(), 1, start.size(), open_input(path).get()));
  return start;
}

bool has_tiff_mark(const std::string& start) {
  return start.starts_with("II") || start.starts_with("MM");
}

/// The formats of cameras and microscopes that only their makers document, by their endings.
const char* vendors_format(const Path& path) {
  static const std::map<std::string, const char*> kFormats{{".cxd", "Hamamatsu's CXD"},
                                                           {".czi", "Zeiss's CZI"},
                                                           {".dcimg", "Hamamatsu's DCIMG"},
                                                           {".his", "Hamamatsu's HIS"},
                                                           {".lif", "Leica's LIF"},
                                                           {".mat", "MATLAB's MAT"},
                                                           {".mraw", "Photron's MRAW"},
                                                           {".nd2", "Nikon's ND2"},
                                                           {".oib", "Olympus's OIB"},
                                                           {".oir", "Olympus's OIR"},
                                                           {".seq", "Norpix's SEQ"},
                                                           {".sif", "Andor's SIF"},
                                                           {".spe", "Princeton Instruments' SPE"},
                                                           {".tdms", "National Instruments' TDMS"}};
  const auto found = kFormats.find(boost::to_lower_copy(path.extension().string()));
  return found == kFormats.end() ? nullptr : found->second;
}

[[noreturn]] void refuse_unknown(const Path& path, const std::string& start, bool is_text) {
  if (start.empty()) throw InputError("the file is empty");
  if (const char* format = vendors_format(path)) {
    throw InputError(
        "is in {} format, which beadloop does not read. Python can track it through a reader such as pims:\n"
        "    import beadloop, pims\n"
        "    tracker = beadloop.Tracker(\"cal.h5\")\n"
        "    positions = [tracker.track(frame) for frame in pims.open(\"{}\")]",
        format, path.string());
  }
  const char* advice = "for frames with no header of their own, give --raw";
  if (is_text) advice = "it is text";
  for (const char* magic : {"PK\x03\x04", "\x1F\x8B", "7z\xBC\xAF"})
    advice = start.starts_with(magic) ? "it is an archive, so unpack it" : advice;
  if (start.starts_with("\x89HDF")) advice = "an HDF5 file is read by itself, and not as one of a series";
  if (start.starts_with("BEADLOG")) advice = "it is a recording, which only track reads";
  throw InputError("is not a TIFF, Netpbm, PNG or JPEG image, nor another movie that beadloop reads; {}",
                   advice);
}

std::unique_ptr<StoredMovie> open_by_content(const Path& path, const MovieOptions& options,
                                             PlaneNames* series) {
  const std::string start = first_bytes_of(path);
  if (!options.raw.empty()) {
    if (start.starts_with("RIFF"))
      throw InputError("is an AVI file, whose frames do not lie end to end; leave out --raw");
    return open_raw(path, options);
  }
  if (has_tiff_mark(start)) return open_tiff(path, options, series);
  if (start >= "P1" && start < "P8") return open_netpbm(path, options);
  if (start.starts_with("\x89PNG")) return std::make_unique<Still>(read_png(path, options), "a PNG file");
  if (start.starts_with("\xFF\xD8")) return std::make_unique<Still>(read_jpeg(path, options), "a JPEG file");
  if (start.starts_with("\x93NUMPY")) return open_npy(path, options);
  const bool is_text =
      std::ranges::none_of(start, [](char letter) { return static_cast<unsigned char>(letter) < '\t'; }) &&
      !start.starts_with("YUV4MPEG") && !start.starts_with("SIMPLE  =");
  std::unique_ptr<StoredMovie> video =
      is_text || vendors_format(path) != nullptr ? nullptr : open_video(path, options);
  if (!video) refuse_unknown(path, start, is_text);
  return video;
}

using OpenFn = std::function<std::unique_ptr<StoredMovie>(const MovieOptions&)>;

/// One file, whose errors and warnings carry its name.
class NamedMovie final : public WrappedMovie {
 public:
  NamedMovie(Path path, MovieOptions options, const OpenFn& open) : path_(std::move(path)) {
    options.warn = [&, warn = options.warn](const std::string& text) { warn(path_.string() + ": " + text); };
    movie = about_file(path_, [&] { return open(options); });
  }
  void read(std::int64_t index, const MutableImageView& into) override {
    about_file(path_, [&] { movie->read(index, into); });
  }

 private:
  Path path_;
};

}  // namespace

bool is_tiff(const Path& path) {
  return has_tiff_mark(first_bytes_of(path));
}

std::unique_ptr<StoredMovie> open_file(const Path& path, const MovieOptions& options, PlaneNames* series) {
  return std::make_unique<NamedMovie>(
      path, options, [&](const MovieOptions& own) { return open_by_content(path, own, series); });
}

std::unique_ptr<StoredMovie> open_movie_with(const std::function<std::unique_ptr<StoredMovie>()>& open,
                                             const Path& path, const MovieOptions& options) {
  return std::make_unique<NamedMovie>(path, options, [&](const MovieOptions& own) {
    choose_planes(std::vector<Plane>(1), own);
    return with_bit_depth(open(), own);
  });
}

std::unique_ptr<StoredMovie> open_movie(const Path& path, const MovieOptions& options) {
  if (!options.dataset.empty()) throw InputError("{}: is no HDF5 file, so it has no dataset", path.string());
  if (!is_series(path))
    return std::make_unique<NamedMovie>(path, options, [&](const MovieOptions& own) {
      return with_bit_depth(open_by_content(path, own, nullptr), own);
    });
  // Each file of a series names itself.
  MovieOptions about = options;
  about.warn = [name = path.string(), warn = options.warn](const std::string& text) {
    warn(name + ": " + text);
  };
  std::unique_ptr<StoredMovie> series = open_series(path, options);
  return about_file(path, [&] { return with_bit_depth(std::move(series), about); });
}

}  // namespace beadloop
