#include "engine/exporting.hpp"

#include "engine/output.hpp"
#include "formats/calibration_file.hpp"
#include "formats/exports.hpp"

namespace beadloop {
namespace {

FileKind kind_of(const ExportJob& job) {
  const std::string name = job.format.empty() ? Path(job.out).extension().string() : job.format;
  if (name == "hdf5" || name == ".h5" || name == ".hdf5") return FileKind::hdf5_trace;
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

}  // namespace

void export_recording(const ExportJob& job, const FrontEnd& user) {
  const FileKind kind = kind_of(job);
  Output out(job.out, kind, {job.recording});
  RecordingReader recording(job.recording);
  if (kind == FileKind::calibration) {
    export_calibration(recording, out);
    recording.tell_losses(user.warn);
    return out.commit();
  }
  const Contents contents(recording, user.progress_of("reading"));
  const auto write =
      kind == FileKind::trace ? export_csv : (kind == FileKind::hdf5_trace ? export_hdf5 : export_qtrk);
  write(recording, contents, out, user.progress_of("writing"));
  out.commit();
  const RecordingReader::SoFar& all = contents.all;
  recording.tell_losses(user.warn);
  user.tell(fmt::format("wrote {} frames of {} beads{}", all.frames, contents.beads.size(),
                        all.ended ? "" : ", from a run that is still going or was cut off"));
}

}  // namespace beadloop
