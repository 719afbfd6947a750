#include "engine/tracking.hpp"

#include <algorithm>
#include <utility>

#include "core/references.hpp"
#include "engine/output.hpp"
#include "engine/warnings.hpp"
#include "formats/exports.hpp"

namespace beadloop {
namespace {

/// From frames to the rows of a trace, through one set-up after another.
class Tracking {
 public:
  /// The output and the front end must outlive it.
  Tracking(Output& out, const BackendChoice& backend, const Method& method, TraceColumns columns,
           const FrontEnd& user)
      : options_(backend.options()),
        out_(&out),
        user_(&user),
        parameters_(method.parameter_names()),
        trace_(out, columns, parameters_),
        warnings_(user.warn) {}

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

  /// Takes the drift from `recorded` if there is one, so that it counts from the same place as it did then.
  void add(std::int64_t frame, double time_s, const ImageView& image, const Drift* recorded = nullptr) {
    backend_->track(image, positions_);
    const Drift& drift = recorded != nullptr ? *recorded : stage_->references.update(positions_);
    stage_->references.mark(positions_);
    warnings_.add(stage_->setup, positions_, drift);
    trace_.add(frame, time_s, stage_->setup, positions_, drift,
               parameters_.empty() ? std::vector<float>() : backend_->parameters());
    ++frames_;
    all_ += std::ssize(positions_);
    valid_ += std::ranges::count_if(positions_, &Position::valid);
  }

  /// Follows the beads through a frame that gets no rows.
  void pass(const ImageView& image) { backend_->track(image, positions_); }

  void commit() {
    out_->commit();
    warnings_.finish();
    user_->tell(fmt::format("tracked {} frames on {}: {} of {} positions are valid", frames_,
                            backend_->description(), valid_, all_));
  }

 private:
  struct Stage {
    explicit Stage(RunSetup given) : setup(std::move(given)), references(setup) {}
    RunSetup setup;
    DriftFollower references;
  };

  BackendOptions options_;
  Output* out_;
  const FrontEnd* user_;
  std::vector<std::string> parameters_;
  TraceWriter trace_;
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

void track_movie(const TrackJob& job, Output& out, const FrontEnd& user) {
  if (job.source.file().empty()) throw InputError("a movie needs --calibration, or --beads and --roi");
  const auto movie = job.movie.open(user);
  const std::int64_t first = job.first_frame;
  const std::int64_t end = std::min(job.end_frame, movie->frames());
  if (first >= end)
    throw InputError("{}: that range selects none of its {} frames", job.movie.path, movie->frames());
  const RunSetup setup = own_setup(job, movie->format(), 1, user);
  const FramePool pool(movie->format(), 1);
  Tracking tracking(out, job.backend, setup.method,
                    {job.scales.fps.has_value(), job.scales.pixel_um.has_value(), setup.reports_angles()},
                    user);
  movie->read(first, pool[0]);
  tracking.use(setup, pool);
  {
    const ProgressFn progress = user.progress_of("tracking");
    for (std::int64_t frame = first; frame < end; ++frame) {
      progress(static_cast<double>(frame - first) / static_cast<double>(end - first));
      if (frame > first) movie->read(frame, pool[0]);
      tracking.add(frame, static_cast<double>(frame) / job.scales.fps.value_or(1), pool[0]);
    }
  }
  tracking.commit();
}

void track_recording(const TrackJob& job, Output& out, const FrontEnd& user) {
  const bool as_recorded = job.source.file().empty();
  if (as_recorded && (job.output.axial_scale != 1 || !job.output.references.empty() ||
                      !job.source.filters.specs.empty() || job.scales.pixel_um))
    throw InputError(
        "a recording has its own scales, references and filters; to change them, give --calibration or "
        "--beads too");
  RecordingReader recording(job.movie.path);
  const bool had_angles = as_recorded && Contents(recording, user.progress_of("reading")).all.has_angles;
  std::unique_ptr<FramePool> pool;
  std::unique_ptr<Tracking> tracking;
  {
    const ProgressFn progress = user.progress_of("tracking");
    std::uint32_t generation = 0;
    while (const std::optional<Message> frame = recording.next(true)) {
      progress(recording.share_read());
      const auto number = static_cast<std::int64_t>(frame->report.frame);
      if (frame->patches.empty() || number < job.first_frame || number >= job.end_frame) continue;
      const RunSetup& recorded = recording.setup();
      if (!pool) pool = std::make_unique<FramePool>(recorded.format, 1);
      about_file(job.movie.path, [&] { paste_patches(frame->patches, (*pool)[0]); });
      if (std::exchange(generation, recorded.generation) != recorded.generation &&
          (as_recorded || !tracking)) {
        if (as_recorded && !recorded.calibration)
          throw InputError("{}: its calibration is damaged; give --calibration or --beads", job.movie.path);
        RunSetup setup = as_recorded ? recorded : own_setup(job, recorded.format, recorded.pixel_um, user);
        if (job.method) setup.method = *job.method;
        const TraceColumns columns{true, true, had_angles || setup.reports_angles()};
        if (!tracking) tracking = std::make_unique<Tracking>(out, job.backend, setup.method, columns, user);
        tracking->use(setup, *pool);
      }
      if (frame->late) {
        tracking->pass((*pool)[0]);
      } else {
        tracking->add(number, recording.time_s(), (*pool)[0], as_recorded ? &frame->report.drift : nullptr);
      }
    }
  }
  recording.tell_losses(user.warn);
  if (!tracking)
    throw InputError("{}: has no pixels in those frames; export gives its positions", job.movie.path);
  tracking->commit();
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
  Output out(
      job.out, FileKind::trace,
      job.source.filters.with_files(job.movie.with_files({job.source.file(), job.backend.kernel_binary})));
  (is_recording(job.movie.path) ? track_recording : track_movie)(job, out, user);
}

}  // namespace beadloop
