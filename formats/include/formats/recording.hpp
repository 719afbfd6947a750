#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/files.hpp"
#include "core/report.hpp"

namespace beadloop {

inline constexpr const char* kRecordingExtension = ".beadlog";

// Each appends to the bytes of a recording. docs/recording.md has the format.

void append_start(std::string& to);
/// Holds for the set-ups that follow. `bytes` are from encode_calibration().
void append_calibration(std::string& to, std::uint32_t number, std::string_view bytes);
/// `context` is a JSON object of whatever else describes the run.
void append_setup(std::string& to, const RunSetup& setup, std::uint32_t calibration_number,
                  const std::string& context);
void append_frame(std::string& to, const Message& message);
void append_channel(std::string& to, const std::string& name, std::int64_t time_ns, double value);
void append_end(std::string& to, std::uint64_t missed_frames);

bool is_recording(const Path& path);

/// Goes through the frames that a recording held when it was opened. Every InputError names the file.
class RecordingReader {
 public:
  explicit RecordingReader(Path path);

  /// The next whole frame, good until the next call. A late one is only of use for tracking again.
  std::optional<Message> next(bool even_if_late = false);
  /// Goes back to the start, and will give the same frames again.
  void rewind();

  [[nodiscard]] double share_read() const {
    return static_cast<double>(offset_) / static_cast<double>(size_);
  }

  // These are as of that frame.

  [[nodiscard]] const RunSetup& setup() const { return setup_; }
  /// From the first frame, by the camera's clock wherever that runs on.
  [[nodiscard]] double time_s() const { return 1e-9 * static_cast<double>(so_far_.time_ns); }

  struct Sample {
    std::int64_t time_ns;
    double value;
  };
  struct SoFar {
    std::int64_t frames = 0;
    std::int64_t time_ns = 0;
    Report last;
    std::map<std::string, std::vector<Sample>> channels;
    /// The JSON text of each set-up.
    std::vector<std::string> setups;
    std::uint64_t damaged_bytes = 0;
    /// Tracked frames that the disk was too slow or too full for.
    std::uint64_t missed = 0;
    /// Whether it was stopped in order.
    bool ended = false;
  };
  [[nodiscard]] const SoFar& so_far() const { return so_far_; }

 private:
  /// Its kind, or 0 at the end.
  std::uint32_t next_chunk();
  std::uint32_t chunk_at(std::uint64_t offset);
  std::optional<Message> as_frame(bool late);

  Path path_;
  File file_;
  std::uint64_t size_;
  std::uint64_t offset_ = 0;
  std::vector<std::uint64_t> words_;
  std::string_view payload_;
  std::shared_ptr<const Calibration> calibration_;
  std::uint32_t calibration_number_ = 0;
  RunSetup setup_;
  SoFar so_far_;
};

/// Copies a message's patches to where they were in the frame. Throws InputError if they do not fit.
void paste_patches(const Message& message, const MutableImageView& frame);

}  // namespace beadloop
