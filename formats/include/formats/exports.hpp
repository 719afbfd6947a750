#pragma once

#include "core/parallel.hpp"
#include "formats/atomic_file.hpp"
#include "formats/recording.hpp"

namespace beadloop {

/// What a whole recording holds.
struct Contents {
  /// Reads it through, and rewinds it.
  Contents(RecordingReader& recording, const ProgressFn& progress);

  /// Every bead that there ever was, rising.
  std::vector<std::uint32_t> beads;
  RecordingReader::SoFar all;
};

// docs/recording.md has the layouts. The caller commits the file.

void export_csv(RecordingReader& recording, const Contents& contents, AtomicFile& file,
                const ProgressFn& progress);
void export_hdf5(RecordingReader& recording, const Contents& contents, AtomicFile& file,
                 const ProgressFn& progress);
void export_qtrk(RecordingReader& recording, const Contents& contents, AtomicFile& file,
                 const ProgressFn& progress);

/// Whether a trace or an export has a column of this name already.
bool is_trace_column(std::string_view name);

}  // namespace beadloop
