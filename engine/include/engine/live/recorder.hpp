#pragma once

#include "core/clock.hpp"
#include "core/files.hpp"
#include "engine/front_end.hpp"
#include "engine/live/disk_thread.hpp"
#include "formats/recording.hpp"
#include "rt/tap.hpp"

namespace beadloop {

/// Writes a recording on threads of its own. While the disk is slow or full, frames wait in the tap; those
/// that do not fit are counted. All of it is thread-safe.
class Recorder {
 public:
  struct Status {
    /// In the file.
    std::uint64_t frames = 0;
    std::uint64_t bytes = 0;
    std::uint64_t missed = 0;
    /// What is wrong with the disk, or was last.
    std::string trouble;
    /// Whether the file lacks frames, or may.
    bool failed = false;
  };

  Recorder(Path path, File file, bool pixels, std::size_t tap_bytes, const FrontEnd& user);
  ~Recorder() { finish(); }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  [[nodiscard]] const Path& path() const;
  [[nodiscard]] bool wants_pixels() const { return pixels_; }
  [[nodiscard]] Tap& tap();

  /// Before the loop gets a set-up. `context` is a JSON object of whatever else describes the run.
  void announce(const RunSetup& setup, std::string context);
  /// Its time must not lie ahead.
  void add_channel(const std::string& name, const ChannelSample& sample);
  void add_note(const Note& note);
  [[nodiscard]] Status status() const;

  /// Once the loop has let go of the tap: writes the rest, and waits for the disk unless that hangs.
  void finish();

 private:
  class Writer;

  bool pixels_;
  std::shared_ptr<Writer> writer_;
  std::once_flag finished_;
  DiskThread writing_;
  /// A write outlives the program, and a sync outlives the power. That may take long, so it has its own
  /// thread.
  DiskThread syncing_;
};

}  // namespace beadloop
