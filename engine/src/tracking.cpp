#include "engine/tracking.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/nearby.hpp"
#include "core/references.hpp"
#include "engine/exporting.hpp"
#include "engine/warnings.hpp"
#include "formats/trace_writers.hpp"

namespace beadloop {
namespace {

/// From frames to the rows of a trace, through one set-up after another.
class Tracking {
 public:
  /// The output and the front end must outlive it. The outline must be complete.
  Tracking(Output& out, const BackendChoice& backend, const Method& method, TraceOutline outline,
           TraceColumns columns, const FrontEnd& user)
      : options_(backend.options()),
        out_(&out),
        user_(&user),
        outline_(std::move(outline)),
        warnings_(user.warn) {
    for (const std::string& name : method.parameter_names()) outline_.parameters.push_back("fit_" + name);
    trace_ = is_hdf5_name(out.target()) ? hdf5_trace_writer(out, outline_)
                                        : csv_trace_writer(out, outline_, columns);
  }

  /// The pool must hold a frame already, and must outlive this.
  void use(const RunSetup& setup, const FramePool& pool) {
    auto next = std::make_unique<Stage>(setup);
    if (!stage_ || stage_->setup.tracker != setup.tracker) {
      std::unique_ptr<Backend> backend =
          stage_ && stage_->setup.fresh_tracker == setup.fresh_tracker
              ? make_next_tracker(
                    *backend_, setup, [&]() -> const FramePool& { return pool; }, options_)
              : make_tracker(setup, pool, options_);
      if (backend_) backend->continue_from(*backend_);
      backend_ = std::move(backend);
    }
    stage_ = std::move(next);
    positions_.resize(setup.beads.size());
  }

  /// Gives the frame its rows, and writes it. It takes the drift from the frame if `as_recorded`, so that
  /// this counts from the same place as it did then.
  void add(TraceFrame& frame, const ImageView& image, bool as_recorded = false) {
    backend_->track(image, positions_);
    const Drift& drift = as_recorded ? frame.report.drift : stage_->references.update(positions_);
    stage_->references.mark(positions_);
    warnings_.add(stage_->setup, positions_, drift);
    const double exposure_s = frame.exposure_s;
    frame.fill(stage_->setup, positions_, drift);
    frame.exposure_s = exposure_s;
    if (!is_scaled) forget_micrometres(frame);
    if (!outline_.parameters.empty()) frame.parameters = backend_->parameters();
    for (std::size_t i = 0; i < frame.parameters.size(); ++i) {
      if (!positions_[i / outline_.parameters.size()].valid()) frame.parameters[i] = kUnknown;
    }
    trace_->add(frame);
    ++frames_;
    all_ += std::ssize(positions_);
    valid_ += std::ranges::count_if(positions_, &Position::valid);
  }

  /// Follows the beads through a frame that gets no rows.
  void pass(const ImageView& image) { backend_->track(image, positions_); }

  void commit() {
    trace_->finish();
    trace_.reset();
    out_->commit();
    warnings_.finish();
    if (valid_ == 0) {
      user_->warn(
          stage_->setup.has_z()
              ? "no bead was ever seen; the calibration may be of another field, focus range or channel"
              : "no bead was ever seen; the list must be in pixels and not in micrometres, with x as the "
                "column, and the region must hold the rings");
    }
    user_->tell(fmt::format("tracked {} frames on {}: {} of {} positions are valid", frames_,
                            backend_->description(), valid_, all_));
  }

  /// Whether the size of a pixel is known.
  bool is_scaled = true;

 private:
  static void forget_micrometres(TraceFrame& frame) {
    frame.pixel_um = kUnknown;
    for (TraceRow& row : frame.rows)
      row.at.um[0] = row.at.um[1] = row.at.sigma_um[0] = row.at.sigma_um[1] = kUnknown;
  }

  struct Stage {
    explicit Stage(RunSetup given) : setup(std::move(given)), references(setup) {}
    RunSetup setup;
    DriftFollower references;
  };

  BackendOptions options_;
  Output* out_;
  const FrontEnd* user_;
  TraceOutline outline_;
  std::unique_ptr<TraceWriter> trace_;
  RunWarnings warnings_;
  std::unique_ptr<Stage> stage_;
  std::unique_ptr<Backend> backend_;
  std::vector<Position> positions_;
  std::int64_t frames_ = 0;
  std::int64_t all_ = 0;
  std::int64_t valid_ = 0;
};

RunSetup own_setup(const TrackJob& job, const ImageFormat& format, double pixel_um, const FrontEnd& user) {
  RunSetup setup =
      RunSetup::of(job.source.load(format, user), format, job.scales.pixel_um.value_or(pixel_um));
  setup.method = job.method.value_or(Method());
  job.output.apply_to(setup);
  return setup;
}

std::vector<std::uint32_t> numbers_of(const RunSetup& setup) {
  std::vector<std::uint32_t> ids(setup.beads.size());
  std::ranges::transform(setup.beads, ids.begin(), &TrackedBead::id);
  return ids;
}

/// Gives each bead the number of the recorded one at its place, or else one that the recording does not have.
void number_as_recorded(RunSetup& setup, const RunSetup& recorded, std::uint32_t unused) {
  Nearby places(setup.sensor_roi_px() / 4);
  for (const TrackedBead& bead : recorded.beads) places.add(bead.home, bead.id);
  std::set<std::uint32_t> taken;
  for (TrackedBead& bead : setup.beads) {
    const std::optional<std::uint32_t> id = places.nearest(bead.home);
    bead.id = id && taken.insert(*id).second ? *id : unused++;
  }
  std::ranges::sort(setup.beads, {}, &TrackedBead::id);
}

void keep_zeros(RunSetup& setup, const RunSetup& recorded) {
  setup.axial_scale = recorded.axial_scale;
  for (TrackedBead& bead : setup.beads) {
    const std::optional<std::size_t> index = recorded.find(bead.id);
    bead.zero_um = index ? recorded.beads[*index].zero_um : 0;
    bead.reference = index && recorded.beads[*index].reference;
  }
}

void track_movie(const TrackJob& job, Output& out, const FrontEnd& user) {
  if (job.source.file().empty()) throw InputError("a movie needs --calibration, or --beads and --roi");
  const auto movie = job.movie.open(user);
  const std::int64_t first = job.first_frame;
  const std::int64_t end = std::min(job.end_frame, movie->frames());
  if (first >= end)
    throw InputError("{}: that range selects none of its {} frames", job.movie.path, movie->frames());
  const RunSetup setup = own_setup(job, movie->format(), 1, user);
  const FramePool pool(movie->format(), 1);
  const TraceOutline outline{
      .frames = end - first, .beads = numbers_of(setup), .has_angles = setup.reports_angles()};
  movie->read(0, pool[0]);
  const double origin_s = job.scales.fps ? kUnknown : movie->stamp().time_s;
  if (!std::isnan(origin_s))
    user.tell(fmt::format("{}: time_s is taken from the file; give --fps if its rate is not the camera's",
                          job.movie.path));
  Tracking tracking(out, job.backend, setup.method, outline,
                    {job.scales.fps || !std::isnan(origin_s), job.scales.pixel_um.has_value(), false}, user);
  tracking.is_scaled = job.scales.pixel_um.has_value();
  TraceFrame row;
  if (first > 0) movie->read(first, pool[0]);
  tracking.use(setup, pool);
  {
    const ProgressFn progress = user.progress_of("tracking");
    for (std::int64_t frame = first; frame < end; ++frame) {
      progress(static_cast<double>(frame - first) / static_cast<double>(end - first));
      if (frame > first) movie->read(frame, pool[0]);
      row.report.frame = movie->number_of(frame);
      row.time_s = std::isnan(origin_s)
                       ? static_cast<double>(row.report.frame) / job.scales.fps.value_or(kUnknown)
                       : movie->stamp().time_s - origin_s;
      tracking.add(row, pool[0]);
    }
  }
  tracking.commit();
}

/// Calls `use` for each frame that has pixels and is in the job's range, even if it was late.
void for_each_with_pixels(RecordingReader& recording, const TrackJob& job, const ProgressFn& progress,
                          const auto& use) {
  while (const std::optional<Message> frame = recording.next(true)) {
    progress(recording.share_read());
    const auto number = static_cast<std::int64_t>(frame->report.frame);
    if (!frame->patches.empty() && number >= job.first_frame && number < job.end_frame) use(*frame);
  }
  recording.rewind();
}

void track_recording(const TrackJob& job, Output& out, const FrontEnd& user) {
  const bool as_recorded = job.source.file().empty();
  const bool has_own_output = job.output.axial_scale != 1 || !job.output.references.empty();
  if (as_recorded && (has_own_output || !job.source.filters.specs.empty() || job.scales.pixel_um))
    throw InputError(
        "a recording has its own scales, references and filters; to change them, give --calibration or "
        "--beads too");
  if (job.keep_zeros && (has_own_output || job.scales.pixel_um))
    throw InputError("the recorded zeros hold only with the recorded scales and references");
  RecordedTrace trace(job.movie.path, user.progress_of("reading"));
  for (const std::string& loss : trace.outline.losses) user.warn(fmt::format("{}: {}", trace.name, loss));
  TraceOutline outline = trace.outline;
  std::int64_t frames = 0;
  std::optional<RunSetup> first;
  for_each_with_pixels(trace.recording, job, user.progress_of("reading"), [&](const Message& frame) {
    frames += frame.late ? 0 : 1;
    if (!first) first = trace.recording.setup();
  });
  if (!first)
    throw InputError("{}: has no pixels in those frames; export gives its positions", job.movie.path);
  outline.frames = frames;
  RunSetup setup = as_recorded ? *first : own_setup(job, first->format, first->pixel_um, user);
  if (!as_recorded) {
    number_as_recorded(setup, *first, outline.beads.empty() ? 0 : outline.beads.back() + 1);
    outline.beads = numbers_of(setup);
    outline.settings.clear();
    outline.has_angles = setup.reports_angles();
    outline.is_corrected = job.keep_zeros || has_own_output;
  }
  const FramePool pool(first->format, 1);
  Tracking tracking(out, job.backend, job.method.value_or(setup.method), outline, {}, user);
  std::optional<std::uint32_t> generation;
  for_each_with_pixels(trace.recording, job, user.progress_of("tracking"), [&](const Message& frame) {
    const RunSetup& recorded = trace.recording.setup();
    about_file(job.movie.path, [&] { paste_patches(frame.patches, pool[0]); });
    if (const auto before = std::exchange(generation, recorded.generation);
        before != recorded.generation && (as_recorded || job.keep_zeros || !before)) {
      if (as_recorded && !recorded.calibration)
        throw InputError("{}: its calibration is damaged; give --calibration or --beads", job.movie.path);
      if (as_recorded) setup = recorded;
      if (job.keep_zeros) keep_zeros(setup, recorded);
      if (job.method) setup.method = *job.method;
      tracking.use(setup, pool);
    }
    if (frame.late) return tracking.pass(pool[0]);
    tracking.add(trace.frame_of(frame), pool[0], as_recorded || job.keep_zeros);
  });
  tracking.commit();
}

}  // namespace

FrameTracker::FrameTracker(const Calibration& calibration, const ImageView& sample, const Method& method,
                           const BackendChoice& backend)
    : sample_(sample.format, 1),
      beads_(calibration.beads.size()),
      parameter_names_(method.parameter_names()),
      valid_(beads_) {
  check_fit(calibration, sample.format);
  copy_pixels(sample, sample_[0]);
  BackendOptions options = backend.options();
  options.method = method;
  backend_ = make_backend(calibration, sample_, options);
}

void FrameTracker::track(const ImageView& frame, std::span<Position> positions) {
  const ImageFormat& format = sample_.layout().format;
  if (frame.format != format) {
    throw InputError("the tracker is for {} frames with a full scale of {:g}, not {} with {:g}",
                     format.describe(), format.full_scale, frame.format.describe(), frame.format.full_scale);
  }
  backend_->track(frame, positions);
  if (!parameter_names_.empty())
    for (std::size_t i = 0; i < positions.size(); ++i) valid_[i] = positions[i].valid();
}

std::vector<float> FrameTracker::parameters() {
  if (parameter_names_.empty()) return {};
  std::vector<float> values = backend_->parameters();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!valid_[i / parameter_names_.size()]) values[i] = kUnknown;
  }
  return values;
}

void track_file(const TrackJob& job, const FrontEnd& user) {
  // NOLINTNEXTLINE(misc-const-correctness): either function writes to it
  Output out(
      job.out, is_hdf5_name(job.out) ? FileKind::hdf5_trace : FileKind::trace,
      job.source.filters.with_files(job.movie.with_files({job.source.file(), job.backend.kernel_binary})));
  (is_recording(job.movie.path) ? track_recording : track_movie)(job, out, user);
}

}  // namespace beadloop
