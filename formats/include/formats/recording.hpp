#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/files.hpp"
#include "core/report.hpp"
#include "formats/setup_json.hpp"

namespace beadloop {

inline constexpr const char* kRecordingExtension = ".beadlog";

inline constexpr std::size_t kMaxChannelNameBytes = 64;

/// A channel's value from a time on. It is NaN where damage may have hidden a change.
struct ChannelSample {
  std::int64_t time_ns;
  double value;
};

/// A channel at any time. Its samples may have been recorded later than the frames that they belong to.
class ChannelHistory {
 public:
  explicit ChannelHistory(std::span<const ChannelSample> samples = {});
  /// NaN before its first sample.
  [[nodiscard]] double at(std::int64_t time_ns) const;

  /// Their indices by rising time. Of two with the same time, the one that was written later comes later.
  static std::vector<std::size_t> order_of(std::span<const ChannelSample> samples);

 private:
  std::vector<ChannelSample> samples_;
};

struct Note {
  std::int64_t time_ns;
  std::string text;
  /// The same time on the trace's clock. A reader fills it in.
  double time_s = kUnknown;
};

/// Makes the bytes of a recording. docs/formats.md has the format.
class RecordingEncoder {
 public:
  RecordingEncoder();

  /// The caller takes them away as it likes.
  std::string bytes;

  /// With any calibration that is new. `context` is a JSON object of whatever else describes the run.
  void add_setup(const RunSetup& setup, const std::string& context);
  void add_frame(const Message& message);
  void add_channel(const std::string& name, const ChannelSample& sample);
  void add_note(const Note& note);
  /// Says again what later frames depend on, so that damage to it costs little: each set-up since the last
  /// call, and each channel's value.
  void repeat();
  void end(std::uint64_t missed_frames);

 private:
  CalibrationNumbers calibrations_;
  std::string setup_copies_;
  /// Room that serves one frame after another.
  std::string payload_;
  std::map<std::string, ChannelSample> channels_;
};

class ChunkFile;
struct Chunk;

bool is_recording(const Path& path);

/// Goes through the frames that a recording held when it was opened. Every InputError names the file.
class RecordingReader {
 public:
  explicit RecordingReader(Path path);
  ~RecordingReader();
  RecordingReader(const RecordingReader&) = delete;
  RecordingReader& operator=(const RecordingReader&) = delete;

  /// The next whole frame, good until the next call. A late one is only of use for tracking again.
  std::optional<Message> next(bool even_if_late = false);
  /// Goes back to the start, and will give the same frames again.
  void rewind();

  [[nodiscard]] double share_read() const;

  // These are as of that frame.

  /// It has no calibration if that is damaged.
  [[nodiscard]] const RunSetup& setup() const { return setup_; }
  /// From the first frame, by the camera's clock wherever that runs on.
  [[nodiscard]] double time_s() const { return 1e-9 * static_cast<double>(so_far_.time_ns); }
  /// The same for a time on the host's clock, which should be near that frame.
  [[nodiscard]] double time_s(std::int64_t host_ns) const {
    return time_s() + 1e-9 * static_cast<double>(host_ns - so_far_.last.complete_ns);
  }

  struct SoFar {
    std::int64_t frames = 0;
    std::int64_t time_ns = 0;
    Report last;
    /// In the order of the file.
    std::map<std::string, std::vector<ChannelSample>> channels;
    std::vector<Note> notes;
    /// The JSON text of each set-up.
    std::vector<std::string> setups;
    std::uint64_t damaged_bytes = 0;
    /// What that has cost. Damage before the first whole frame or after the last may hide more frames.
    std::uint64_t damaged_frames = 0;
    bool may_lack_channel_values = false;
    bool lacks_calibration = false;
    /// Tracked frames that the disk was too slow or too full for.
    std::uint64_t missed = 0;
    bool has_angles = false;
    /// Whether it was stopped in order.
    bool ended = false;

    /// A sentence on each thing that is missing.
    [[nodiscard]] std::vector<std::string> losses() const;
  };
  [[nodiscard]] const SoFar& so_far() const { return so_far_; }
  /// Its losses, each after the name of the file.
  void tell_losses(const std::function<void(const std::string&)>& warn) const;

 private:
  std::optional<Chunk> next_chunk();
  void note_damage(std::uint64_t start, std::uint64_t end);
  void take_note_of(const Chunk& chunk);
  void add_sample(const std::string& name, const ChannelSample& sample);
  void use_setup(std::string_view text);
  /// Looks for the set-up of a generation whose own chunk is damaged.
  void recover_setup(std::uint32_t generation);
  std::optional<Message> as_frame(const Chunk& chunk);
  /// `stored` is what follows the report in its chunk.
  Message message_of(const Report& report, std::string_view stored, bool late);

  Path path_;
  std::unique_ptr<ChunkFile> file_;
  std::uint64_t offset_ = 0;
  CalibrationNumbers calibrations_;
  RunSetup setup_;
  bool has_setup_ = false;
  std::optional<std::uint32_t> sought_generation_;
  /// Where the last damage starts and ends.
  std::pair<std::uint64_t, std::uint64_t> damage_;
  /// The counts of damaged bytes and frames as of the last whole frame.
  std::pair<std::uint64_t, std::uint64_t> damage_by_last_frame_;
  /// Each channel's sample with the latest time.
  std::map<std::string, ChannelSample> latest_;
  /// The payload of the last chunk of angles, and the last frame.
  std::string angles_;
  std::vector<std::uint64_t> message_;
  SoFar so_far_;
};

/// Copies patches to where they were in the frame. Throws InputError if they do not fit.
void paste_patches(std::span<const std::byte> patches, const MutableImageView& frame);

}  // namespace beadloop
