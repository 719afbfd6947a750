#pragma once

#include "core/parallel.hpp"
#include "formats/trace.hpp"

namespace beadloop {

/// Goes through a trace. Every InputError names the file.
class TraceReader {
 public:
  TraceReader() = default;
  virtual ~TraceReader() = default;
  TraceReader(const TraceReader&) = delete;
  TraceReader& operator=(const TraceReader&) = delete;

  /// Good until the next call, and null at the end. A table that is sorted by bead gives a frame for each
  /// row.
  virtual TraceFrame* next() = 0;
  virtual void rewind() = 0;
  [[nodiscard]] virtual double share_read() const = 0;

  /// Reads all the rest.
  void for_each_frame(const ProgressFn& progress, const std::function<void(TraceFrame&)>& use);
  /// Completes the outline, which may take a pass through the frames.
  void survey(const ProgressFn& progress);

  /// For messages.
  std::string name;
  TraceOutline outline;
};

/// A recording, an HDF5 export or a CSV trace. The scales serve where it has only frames or pixels.
std::unique_ptr<TraceReader> open_trace(const Path& path, const TraceScales& scales,
                                        const ProgressFn& progress);

/// Columns with the names of a CSV trace's, which have the same length and must outlive the reader.
using TraceColumnsInMemory = std::map<std::string, std::span<const double>>;
std::unique_ptr<TraceReader> trace_of(const TraceColumnsInMemory& columns, const TraceScales& scales);

/// A recording, with its pixels too.
class RecordedTrace final : public TraceReader {
 public:
  /// It reads the file through once, since a channel's value may come later than its frames.
  RecordedTrace(const Path& path, const ProgressFn& progress);

  TraceFrame* next() override;
  void rewind() override { recording.rewind(); }
  [[nodiscard]] double share_read() const override { return recording.share_read(); }

  /// For a message that `recording` has just given.
  TraceFrame& frame_of(const Message& message);

  RecordingReader recording;

 private:
  std::vector<ChannelHistory> histories_;
  TraceFrame frame_;
};

}  // namespace beadloop
