// The HDF5 export, which docs/formats.md describes.
#include <algorithm>

#include "formats/trace_arrays.hpp"
#include "formats/trace_writers.hpp"
#include "hdf5_file.hpp"
#include "trace_kinds.hpp"

namespace beadloop {
namespace {

constexpr const char* kTraceFormat = "beadloop trace";
constexpr int kTraceVersion = 1;

class Hdf5TraceWriter final : public TraceWriter {
 public:
  Hdf5TraceWriter(AtomicFile& file, const TraceOutline& outline)
      : target_(file.target()),
        outline_(&outline),
        file_(Hdf5File::create(file.temporary_path())),
        arrays_(file_, outline) {}

  void add(const TraceFrame& frame) override {
    about_target(target_, [&] { arrays_.add(frame); });
  }

  void finish() override {
    about_target(target_, [&] {
      file_.set_text("format", kTraceFormat);
      file_.set_attribute("version", kTraceVersion);
      file_.set_dataset("bead", {outline_->beads.size()}, outline_->beads);
      set_texts("settings", arrays_.finish());
      std::vector<double> times_s;
      std::vector<std::string> texts;
      for (const Note& note : outline_->notes) {
        times_s.push_back(note.time_s);
        texts.push_back(note.text);
      }
      if (!texts.empty()) {
        file_.set_dataset("notes/time_s", {times_s.size()}, times_s);
        set_texts("notes/text", texts);
      }
      describe();
      file_.flush();
    });
  }

  /// A failure would else name the temporary file.
  static void about_target(const Path& target, const std::function<void()>& work) try {
    work();
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), target.string());
  }

 private:
  void set_texts(const char* name, const std::vector<std::string>& texts) {
    std::size_t longest = 0;
    for (const std::string& text : texts) longest = std::max(longest, text.size());
    file_.set_strings(name, texts, longest + 1);
  }

  void describe() {
    for (const std::string& name : file_.members("/")) {
      if (name == "channels" || name == "notes") continue;
      const char* own = name.c_str();
      const bool is_dimension = name == "bead" || name == "settings";
      file_.set_dimensions(own, file_.shape(own).size() == 2 ? std::vector{"frame", "bead"}
                                                             : std::vector{is_dimension ? own : "frame"});
      for (const char* unit : {"um", "px", "s", "ns", "rad"}) {
        if (name.ends_with(std::string("_") + unit)) file_.set_units(own, unit);
      }
    }
  }

  Path target_;
  const TraceOutline* outline_;
  Hdf5File file_;
  TraceArrays<Hdf5File> arrays_;
};

class Hdf5Trace final : public TraceReader {
 public:
  Hdf5Trace(const Path& path, const TraceScales& scales) : file_(Hdf5File::open(path)), scales_(scales) {
    name = path;
    if (file_.text("format") != kTraceFormat)
      throw InputError("is an HDF5 file, but no trace that beadloop wrote");
    if (const int version = file_.attribute<int>("version"); version != kTraceVersion)
      throw InputError("the trace has format version {}, and this beadloop reads {}; upgrade it", version,
                       kTraceVersion);
    frames_ = length_of("frame", INT64_MAX);
    outline.frames = frames_;
    outline.beads = file_.rows<std::uint32_t>("bead", 0, length_of("bead", kMaxArrayRows));
    outline.has_angles = file_.has("angle_rad");
    outline.settings = file_.strings("settings");
    for (const std::string& text : outline.settings) {
      settings_.push_back(StoredSettings::of(text));
      outline.is_corrected |=
          settings_.back().corrects() || settings_.back().calibration != settings_[0].calibration;
    }
    outline.channels = file_.members("channels");
    for (const std::string& channel : outline.channels) {
      const std::string dataset = "channels/" + channel;
      const std::vector<double> values =
          file_.rows<double>(dataset.c_str(), 0, length_of(dataset.c_str(), kMaxArrayRows), 2);
      auto& changes = outline.changes[channel];
      for (std::size_t i = 0; i < values.size(); i += 2) changes.push_back({values[i], values[i + 1]});
    }
    own_ = outline;
    if (!file_.has("notes")) return;
    const std::vector<std::string> texts = file_.strings("notes/text");
    const std::vector<double> times_s = file_.rows<double>("notes/time_s", 0, texts.size());
    for (std::size_t i = 0; i < texts.size(); ++i) outline.notes.push_back({0, texts[i], times_s[i]});
  }

  TraceFrame* next() override {
    if (next_ == frames_) return nullptr;
    if (next_ == block_end_) about_file(name, [&] { read_block(); });
    const std::size_t i = next_++ - block_first_;
    const auto count = [&](int which) { return static_cast<std::uint64_t>(counts_[which][i]); };
    frame_.report = {count(0), counts_[1][i], counts_[2][i], count(3), count(4), count(5)};
    frame_.time_s = times_s_[i];
    frame_.settings_index = count(6);
    if (frame_.settings_index >= settings_.size())
      throw InputError("{}: the dataset 'settings_index' is damaged", name);
    frame_.rows.clear();
    for (std::size_t bead = 0; bead < own_.beads.size(); ++bead)
      add_row(own_.beads[bead], i * own_.beads.size() + bead);
    settings_[frame_.settings_index].apply_to(frame_);
    frame_.channels.clear();
    for (const auto& [channel, changes] : own_.changes) {
      const auto after =
          std::ranges::upper_bound(changes, frame_.time_s, {}, [](const auto& change) { return change[0]; });
      frame_.channels.push_back(after == changes.begin() ? kUnknown : (*std::prev(after))[1]);
    }
    apply_scales(frame_, scales_);
    return &frame_;
  }

  void rewind() override { next_ = block_end_ = 0; }
  [[nodiscard]] double share_read() const override {
    return static_cast<double>(next_) / static_cast<double>(frames_);
  }

 private:
  /// Of what is read whole.
  static constexpr hsize_t kMaxArrayRows = 100'000'000;

  [[nodiscard]] hsize_t length_of(const char* dataset, hsize_t most) const {
    const Hdf5File::Shape shape = file_.shape(dataset);
    if (shape.empty() || shape[0] > most) throw InputError("the dataset '{}' has the wrong shape", dataset);
    return shape[0];
  }

  template <class T>
  void read(std::vector<std::vector<T>>& into, const std::vector<std::string>& names,
            std::size_t width) const {
    into.clear();
    for (const std::string& dataset : names)
      into.push_back(file_.rows<T>(dataset.c_str(), block_first_, block_end_ - block_first_, width));
  }

  void read_block() {
    const std::size_t width = own_.beads.size();
    block_first_ = next_;
    block_end_ = std::min(next_ + rows_at_once(width), frames_);
    read(counts_, count_arrays(), 1);
    times_s_ = file_.rows<double>("time_s", block_first_, block_end_ - block_first_);
    read(places_, place_arrays(own_), width);
    read(errors_, error_arrays(own_), width);
    states_ = file_.rows<std::uint32_t>("status", block_first_, block_end_ - block_first_, width);
  }

  void add_row(std::uint32_t bead, std::size_t at) {
    if (states_[at] == 0 && std::isnan(places_[3][at])) return;
    TraceRow& row = frame_.rows.emplace_back(TraceRow{bead});
    row.at = {{places_[0][at], places_[1][at], places_[2][at]},
              {errors_[0][at], errors_[1][at], errors_[2][at]},
              states_[at]};
    row.raw = {.x_px = places_[3][at],
               .y_px = places_[4][at],
               .z_um = places_[5][at],
               .misfit = errors_[3][at],
               .status = states_[at]};
    if (!own_.has_angles) return;
    row.raw.angle_rad = places_[6][at];
    row.raw.sigma_angle_rad = errors_[4][at];
  }

  Hdf5File file_;
  TraceScales scales_;
  /// Whoever reads it may change the outline.
  TraceOutline own_;
  std::vector<StoredSettings> settings_;
  std::size_t frames_ = 0;
  std::size_t next_ = 0;
  std::size_t block_first_ = 0;
  std::size_t block_end_ = 0;
  std::vector<std::vector<std::int64_t>> counts_;
  std::vector<double> times_s_;
  std::vector<std::vector<double>> places_;
  std::vector<std::vector<float>> errors_;
  std::vector<std::uint32_t> states_;
  TraceFrame frame_;
};

}  // namespace

std::unique_ptr<TraceWriter> hdf5_trace_writer(AtomicFile& file, const TraceOutline& outline) {
  std::unique_ptr<TraceWriter> writer;
  Hdf5TraceWriter::about_target(file.target(),
                                [&] { writer = std::make_unique<Hdf5TraceWriter>(file, outline); });
  return writer;
}

std::unique_ptr<TraceReader> open_hdf5_trace(const Path& path, const TraceScales& scales) {
  return std::make_unique<Hdf5Trace>(path, scales);
}

}  // namespace beadloop
