#include "engine/output.hpp"

#include <algorithm>
#include <array>

#include "drivers/tiff_writer.hpp"
#include "formats/calibration_file.hpp"
#include "formats/page.hpp"
#include "formats/recording.hpp"

namespace beadloop {
namespace {

using namespace std::string_view_literals;

enum class Container : std::uint8_t { text, hdf5, tiff };

/// How files of a kind are told from others.
struct Marks {
  const char* description;
  Container container;
  /// How the text starts, or the HDF5 file's format, or the TIFF file's software.
  std::string_view label;
  std::string_view extension;
};

/// In the order of FileKind.
constexpr std::array<Marks, 22> kMarks{{
    {"a bead list", Container::text, "x,y", ".csv"},
    {"a list of heights", Container::text, "z_um", ".csv"},
    {"the truth of a simulation", Container::text, "frame,bead,present,", ".csv"},
    {"a trace", Container::text, "frame,bead,x_px,", ".csv"},
    {"a trace for QTrk", Container::text, "", ".txt"},
    {"a table of forces", Container::text, "bead,force_pn,", ".csv"},
    {"a table of Allan deviations", Container::text, "bead,tau_s,", ".csv"},
    {"a table of fits to forces", Container::text, "bead,force_0_pn,", ".csv"},
    {"a table of rotation curves", Container::text, "bead,turns,", ".csv"},
    {"a table of dwells", Container::text, "bead,dwell_s,", ".csv"},
    {"a table of hopping rates", Container::text, "bead,step_um,", ".csv"},
    {"a page of results", Container::text, Page::kStart, ".html"},
    {"a table of bounds", Container::text, "bead,z_um,bound_", ".csv"},
    {"a benchmark's quantiles", Container::text, "backend,beads,fps,share,", ".csv"},
    {"a kernel's source", Container::text, "#define BL_KERNEL_NAME", ".cl"},
    {"a calibration's report", Container::text, "<!doctype html>\n<meta charset=\"utf-8\">\n<title>beadloop",
     ".html"},
    {"a calibration", Container::hdf5, "beadloop calibration", ".h5"},
    {"an exported recording", Container::hdf5, "beadloop trace", ".h5"},
    {"a simulated movie", Container::tiff, "beadloop simulate", ".tif"},
    {"a movie from grab", Container::tiff, "beadloop grab", ".tif"},
    {"a filtered movie", Container::tiff, "beadloop filter", ".tif"},
    {"a map of the sensor", Container::tiff, "beadloop flatfield", ".tif"},
}};
static_assert(kMarks.size() == static_cast<std::size_t>(FileKind::pixel_map) + 1);

const Marks& marks_of(FileKind kind) {
  return kMarks[static_cast<std::size_t>(kind)];
}

/// A file that is there already.
class Occupant {
 public:
  explicit Occupant(const Path& path) : path_(path) {
    about_file(path,
               [&] { start_.resize(std::fread(start_.data(), 1, start_.size(), open_input(path).get())); });
    if (start_.starts_with("\x89HDF")) {
      container_ = Container::hdf5;
      label_ = hdf5_format(path);
    } else if (const std::optional<TiffOrigin> origin = tiff_origin(path)) {
      container_ = Container::tiff;
      label_ = origin->software;
      unlabelled_ = origin->is_unlabelled_beadloop ? std::optional(origin->of_floats) : std::nullopt;
    }
  }

  [[nodiscard]] bool is(FileKind kind) const {
    const Marks& marks = marks_of(kind);
    if (container_ != marks.container) return false;
    if (unlabelled_) return *unlabelled_ == (kind == FileKind::filtered_movie || kind == FileKind::pixel_map);
    if (container_ != Container::text) return label_ == marks.label;
    if (kind != FileKind::qtrk_trace) return start_.starts_with(marks.label);
    return first_line().find('\t') != std::string::npos &&
           first_line().find_first_not_of("0123456789.-nan\t") == std::string::npos &&
           (first_line().ends_with('\t') || first_line().size() == kStartBytes);
  }

  /// Empty if nothing but its name says what it is.
  [[nodiscard]] std::string description() const {
    if (is_recording(path_)) return "a recording";
    for (std::size_t kind = 0; kind < kMarks.size() && !unlabelled_; ++kind) {
      if (is(static_cast<FileKind>(kind))) return kMarks[kind].description;
    }
    if (container_ != Container::text)
      return container_ == Container::hdf5 ? "an HDF5 file" : "another movie";
    if (start_.find('\0') != std::string::npos || start_.starts_with("P5")) return "a binary file";
    const bool is_one_phrase = start_.find_first_of(",;\t=[{<"sv) == std::string::npos &&
                               start_.size() <= first_line().size() + 1 && start_.size() < kStartBytes;
    return is_one_phrase ? "" : "another text or table";
  }

 private:
  /// Longer than any label.
  static constexpr std::size_t kStartBytes = 256;

  [[nodiscard]] std::string first_line() const { return start_.substr(0, start_.find('\n')); }

  Path path_;
  std::string start_ = std::string(kStartBytes, '\0');
  Container container_ = Container::text;
  std::string label_;
  /// For a TIFF file of a release that did not label them: whether it holds floats.
  std::optional<bool> unlabelled_;
};

bool has_content(const Path& path) {
  std::error_code ignored;
  return is_regular_file(path, ignored) && !is_empty(path, ignored);
}

Path vacant(const Path& target, FileKind kind, const std::vector<Path>& inputs) {
  for (const Path& input : inputs) {
    if (std::error_code ignored; equivalent(target, input, ignored))
      throw InputError("{}: is an input of this command, so it cannot be its output too", target.string());
  }
  if (!has_content(target)) return target;
  const Occupant occupant(target);
  if (occupant.is(kind)) return target;
  const std::string found = occupant.description();
  // Scripts leave a word in the place of an output that is still to come.
  if (found.empty() && (!target.has_extension() || target.extension() == marks_of(kind).extension))
    return target;
  throw InputError("{}: is {}, which is never overwritten by {}; give another name, or move it away",
                   target.string(), found.empty() ? "a file of another kind" : found,
                   marks_of(kind).description);
}

}  // namespace

Output::Output(const Path& target, FileKind kind, const std::vector<Path>& inputs)
    : AtomicFile(vacant(target, kind, inputs)), kind_(kind) {}

void Output::write_movie(Movie& movie, const ProgressFn& progress) const {
  write_tiff(temporary_path(), movie, progress, std::string(marks_of(kind_).label));
}

bool is_of_kind(const Path& path, FileKind kind) {
  return has_content(path) && Occupant(path).is(kind);
}

}  // namespace beadloop
