#include "engine/exporting.hpp"

#include <algorithm>

#include "analysis/force_laws.hpp"
#include "formats/calibration_file.hpp"
#include "formats/lists.hpp"
#include "formats/trace_writers.hpp"

namespace beadloop {
namespace {

FileKind kind_of(const ExportJob& job) {
  const std::string name = job.format.empty() ? Path(job.out).extension().string() : job.format;
  if (name == "hdf5" || (job.format.empty() && is_hdf5_name(job.out))) return FileKind::hdf5_trace;
  if (name == "csv" || name == ".csv") return FileKind::trace;
  if (name == "qtrk" || name == ".txt") return FileKind::qtrk_trace;
  if (name == "calibration") return FileKind::calibration;
  throw InputError("{}: name it .h5, .csv or .txt, or give --format", job.out);
}

/// The last, as a file that `track` and `run` take.
void export_calibration(RecordingReader& recording, AtomicFile& out) {
  while (recording.next()) {
  }
  const std::shared_ptr<const Calibration>& calibration = recording.setup().calibration;
  if (recording.so_far().lacks_calibration && !calibration)
    throw InputError("the recording's calibration is damaged");
  if (!calibration || !calibration->has_z()) throw InputError("the recording has no calibration");
  write_calibration(out, *calibration);
}

/// Adds the column force_pn, from each bead's law for the magnet.
class ForceColumn {
 public:
  ForceColumn(const ExportJob& job, TraceOutline& outline)
      : channels_(outline.channels.size()),
        channel_(std::ranges::find(outline.channels, job.by) - outline.channels.begin()) {
    if (channel_ == channels_)
      throw InputError("{}: has no channel '{}'; --by must name the one that the forces were fitted against",
                       job.trace.path, job.by);
    if (std::ranges::count(outline.channels, "force_pn") > 0)
      throw InputError("{}: has a channel force_pn already", job.trace.path);
    for (const auto& [bead, force_pn, decay, second_pn, second_decay] : read_magnet_laws(job.forces)) {
      MagnetLaw& law = laws_[static_cast<std::uint32_t>(bead)];
      law.terms.push_back({{force_pn}, {decay}});
      if (!std::isnan(second_pn)) law.terms.push_back({{second_pn}, {second_decay}});
    }
    outline.parameters = {"force_pn"};
  }

  void add_to(TraceFrame& frame) const {
    frame.parameters.clear();
    for (std::size_t i = 0; i < frame.rows.size(); ++i) {
      const auto law = laws_.find(frame.rows[i].bead);
      frame.parameters.push_back(law == laws_.end() ? kUnknown
                                                    : static_cast<float>(law->second.force_pn(
                                                          frame.channels_of(i, channels_)[channel_])));
    }
  }

 private:
  std::size_t channels_;
  std::size_t channel_;
  std::map<std::uint32_t, MagnetLaw> laws_;
};

}  // namespace

bool is_hdf5_name(const Path& path) {
  return path.extension() == ".h5" || path.extension() == ".hdf5";
}

void export_trace(const ExportJob& job, const FrontEnd& user) {
  const FileKind kind = kind_of(job);
  Output out(job.out, kind, {job.trace.path, job.forces});
  if (kind == FileKind::calibration) {
    RecordingReader recording(job.trace.path);
    export_calibration(recording, out);
    recording.tell_losses(user.warn);
    return out.commit();
  }
  const std::unique_ptr<TraceReader> trace = job.trace.open(user);
  TraceOutline& outline = trace->outline;
  if (kind != FileKind::trace) trace->survey(user.progress_of("reading"));
  const auto forces = job.forces.empty() ? nullptr : std::make_unique<ForceColumn>(job, outline);
  std::int64_t frames = 0;
  std::size_t beads = outline.beads.size();
  {
    const std::unique_ptr<TraceWriter> writer =
        kind == FileKind::trace
            ? csv_trace_writer(out, outline)
            : (kind == FileKind::hdf5_trace ? hdf5_trace_writer : qtrk_trace_writer)(out, outline);
    trace->for_each_frame(user.progress_of("writing"), [&](TraceFrame& frame) {
      if (forces) forces->add_to(frame);
      writer->add(frame);
      ++frames;
      beads = std::max(beads, frame.rows.size());
    });
    if (frames == 0 || beads == 0) throw InputError("{}: has no positions", trace->name);
    writer->finish();
  }
  out.commit();
  user.tell(fmt::format("wrote {} frames of {} beads{}", frames, beads,
                        outline.ended ? "" : ", from a run that is still going or was cut off"));
}

}  // namespace beadloop
