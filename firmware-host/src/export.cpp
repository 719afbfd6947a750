#include "commands.hpp"
#include "console.hpp"
#include "formats/calibration_file.hpp"
#include "formats/exports.hpp"

namespace beadloop {
namespace {

std::string format_of(const ExportOptions& options) {
  if (!options.format.empty()) return options.format;
  const std::string extension = Path(options.out).extension();
  if (extension == ".h5" || extension == ".hdf5") return "hdf5";
  if (extension == ".csv") return "csv";
  if (extension == ".txt") return "qtrk";
  throw InputError("{}: name it .h5, .csv or .txt, or give --format", options.out);
}

/// The last, as a file that `track` and `run` take.
void export_calibration(RecordingReader& recording, AtomicFile& out) {
  while (recording.next()) {
  }
  const std::shared_ptr<const Calibration>& calibration = recording.setup().calibration;
  if (!calibration || !calibration->has_z()) throw InputError("the recording has no calibration");
  write_calibration(out, *calibration);
}

}  // namespace

void export_command(const ExportOptions& options) {
  refuse_to_overwrite(options.out, {options.recording});
  const std::string format = format_of(options);
  RecordingReader recording(options.recording);
  AtomicFile out(options.out);
  if (format == "calibration") {
    export_calibration(recording, out);
    return out.commit();
  }
  const Contents contents(recording, progress_of("reading"));
  (format == "csv" ? export_csv : (format == "hdf5" ? export_hdf5 : export_qtrk))(recording, contents, out,
                                                                                  progress_of("writing"));
  out.commit();
  const RecordingReader::SoFar& all = contents.all;
  if (all.damaged_bytes > 0)
    say("warning: {}: {} bytes are damaged, and their frames are left out", options.recording,
        all.damaged_bytes);
  if (all.missed > 0)
    say("warning: {}: the disk was too slow or too full for {} frames", options.recording, all.missed);
  say("wrote {} frames of {} beads{}", all.frames, contents.beads.size(),
      all.ended ? "" : ", from a run that is still going or was cut off");
}

}  // namespace beadloop
