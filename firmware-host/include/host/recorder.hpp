#pragma once

#include <deque>
#include <mutex>
#include <thread>

#include "core/clock.hpp"
#include "core/files.hpp"
#include "rt/tap.hpp"

namespace beadloop {

/// Writes a recording on a thread of its own. While the disk is slow or full, frames wait in the tap; those
/// that do not fit are counted.
class Recorder {
 public:
  struct Status {
    /// In the file.
    std::uint64_t frames = 0;
    std::uint64_t bytes = 0;
    std::uint64_t missed = 0;
    /// What is wrong with the disk, or was last.
    std::string trouble;
  };

  /// The clock must outlive it.
  Recorder(Path path, File file, bool pixels, std::size_t tap_bytes, Clock& clock);
  ~Recorder() { finish(); }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] bool wants_pixels() const { return pixels_; }
  [[nodiscard]] Tap& tap() { return tap_; }

  /// Before the loop gets a set-up. From one thread at a time.
  void announce(const RunSetup& setup, const std::string& context);

  // These are thread-safe.

  void add_channel(const std::string& name, double value);
  [[nodiscard]] Status status() const;

  /// Once the loop has let go of the tap: writes the rest, and waits for the disk.
  void finish();

 private:
  /// Chunks that wait for the frame that they precede: that of a generation, or the first after a time.
  using Waiting = std::deque<std::pair<std::int64_t, std::string>>;

  void release(Waiting& chunks, std::int64_t up_to);
  /// False if the disk has not taken it all.
  bool write_out();
  bool write_waiting_frames();
  void keep_writing(const std::stop_token& stop);
  void report(const std::string& trouble);

  Path path_;
  File file_;
  bool pixels_;
  Clock* clock_;
  Tap tap_;
  std::shared_ptr<const Calibration> calibration_;
  std::uint32_t calibration_number_ = 0;

  mutable std::mutex mutex_;
  Waiting setups_;
  Waiting channels_;
  Status status_;

  /// Encoded and not yet written, and where in the file each of those frames will end.
  std::string bytes_;
  std::deque<std::uint64_t> frame_ends_;
  std::jthread writer_;
  std::jthread syncer_;
};

}  // namespace beadloop
