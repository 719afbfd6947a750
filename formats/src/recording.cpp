#include "formats/recording.hpp"

#include <zlib.h>

#include <algorithm>

#include "formats/calibration_file.hpp"
#include "setup_json.hpp"

namespace beadloop {
namespace {

constexpr std::string_view kMagic("BEADLOG\n");
constexpr std::uint64_t kRecordingVersion = 1;
constexpr std::uint64_t kStartBytes = 16;
constexpr std::uint32_t kMark = 0xB5D1C4A7;

enum Kind : std::uint8_t {
  kCalibrationChunk = 1,
  kSetupChunk,
  kFrameChunk,
  kChannelChunk,
  kEndChunk,
  kLateFrameChunk
};

struct ChunkHeader {
  std::uint32_t mark;
  /// Of all that follows it, up to the padding.
  std::uint32_t crc;
  std::uint32_t kind;
  std::uint32_t bytes;
};

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Takes it off the front.
template <class T>
T taken(std::string_view& bytes) {
  T value{};
  if (bytes.size() < sizeof value) throw InputError("a chunk is too short for its kind");
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

std::uint64_t padded(std::uint64_t bytes) {
  return (bytes + 7) / 8 * 8;
}

std::uint32_t checksum(const ChunkHeader& header, std::initializer_list<std::string_view> parts) {
  uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(&header) + offsetof(ChunkHeader, kind), 8);
  for (const std::string_view part : parts) {
    if (!part.empty()) crc = crc32_z(crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  return static_cast<std::uint32_t>(crc);
}

void append_chunk(std::string& to, Kind kind, std::string_view first, std::string_view rest = {}) {
  if (rest.size() >> 31 != 0) throw InputError("a calibration of 2 GB cannot be recorded");
  ChunkHeader header{kMark, 0, kind, static_cast<std::uint32_t>(first.size() + rest.size())};
  header.crc = checksum(header, {first, rest});
  to.append(bytes_of(header)).append(first).append(rest).append(padded(header.bytes) - header.bytes, '\0');
}

}  // namespace

void append_start(std::string& to) {
  to.append(kMagic).append(bytes_of(kRecordingVersion));
}

void append_calibration(std::string& to, std::uint32_t number, std::string_view bytes) {
  append_chunk(to, kCalibrationChunk, bytes_of(std::uint64_t{number}), bytes);
}

void append_setup(std::string& to, const RunSetup& setup, std::uint32_t calibration_number,
                  const std::string& context) {
  append_chunk(to, kSetupChunk, setup_to_json(setup, calibration_number, context));
}

void append_frame(std::string& to, const Message& message) {
  append_chunk(to, message.late ? kLateFrameChunk : kFrameChunk,
               {reinterpret_cast<const char*>(message.bytes.data()), message.bytes.size()});
}

void append_channel(std::string& to, const std::string& name, std::int64_t time_ns, double value) {
  append_chunk(to, kChannelChunk, bytes_of(RecordingReader::Sample{time_ns, value}), name);
}

void append_end(std::string& to, std::uint64_t missed_frames) {
  append_chunk(to, kEndChunk, bytes_of(missed_frames));
}

bool is_recording(const Path& path) {
  std::error_code ignored;
  if (!is_regular_file(path, ignored)) return false;
  std::string start(kMagic.size(), '\0');
  const File file(std::fopen(path.c_str(), "rb"));
  return file && std::fread(start.data(), start.size(), 1, file.get()) == 1 && start == kMagic;
}

RecordingReader::RecordingReader(Path path)
    : path_(std::move(path)), file_(about_file(path_, [&] { return open_input(path_); })) {
  std::uint64_t version = 0;
  if (!is_recording(path_) || fseeko(file_.get(), kMagic.size(), SEEK_SET) != 0 ||
      std::fread(&version, sizeof version, 1, file_.get()) != 1)
    throw InputError("{}: is not a beadloop recording", path_.string());
  if (version != kRecordingVersion) {
    throw InputError("{}: the recording has format version {}, and this beadloop reads {}; upgrade it",
                     path_.string(), version, kRecordingVersion);
  }
  size_ = file_size(path_);
  rewind();
}

void RecordingReader::rewind() {
  offset_ = kStartBytes;
  setup_ = {};
  so_far_ = {};
}

std::uint32_t RecordingReader::chunk_at(std::uint64_t offset) {
  ChunkHeader header{};
  const auto start = static_cast<off_t>(offset);
  if ((ftello(file_.get()) != start && fseeko(file_.get(), start, SEEK_SET) != 0) ||
      std::fread(&header, sizeof header, 1, file_.get()) != 1)
    throw InputError("cannot be read at byte {}", offset);
  if (header.mark != kMark || offset + sizeof header + padded(header.bytes) > size_) return 0;
  words_.resize(padded(header.bytes) / 8);
  if (std::fread(words_.data(), 8, words_.size(), file_.get()) != words_.size())
    throw InputError("cannot be read at byte {}", offset);
  payload_ = {reinterpret_cast<const char*>(words_.data()), header.bytes};
  return checksum(header, {payload_}) == header.crc ? header.kind : 0;
}

// What cannot be read counts as damage only if something whole follows. Otherwise it is the writer's last,
// torn chunk.
std::uint32_t RecordingReader::next_chunk() {
  for (std::uint64_t at = offset_; at + sizeof(ChunkHeader) <= size_; at += 8) {
    const std::uint32_t kind = chunk_at(at);
    if (kind == 0) continue;
    so_far_.damaged_bytes += at - offset_;
    offset_ = at + sizeof(ChunkHeader) + padded(payload_.size());
    return kind;
  }
  offset_ = size_;
  return 0;
}

// Without its own settings, a frame's beads could be given the wrong numbers.
std::optional<Message> RecordingReader::as_frame(bool late) {
  std::string_view rest = payload_;
  const auto report = taken<Report>(rest);
  if (!setup_.calibration || report.generation != setup_.generation || report.beads != setup_.beads.size() ||
      rest.size() < report.beads * sizeof(Position)) {
    so_far_.damaged_bytes += payload_.size();
    return std::nullopt;
  }
  if (late) return Message(std::as_bytes(std::span(payload_)), true);
  const std::int64_t by_host_ns = report.complete_ns - so_far_.last.complete_ns;
  const std::int64_t by_camera_ns = report.camera_time_ns - so_far_.last.camera_time_ns;
  if (so_far_.frames++ > 0)
    so_far_.time_ns += by_camera_ns > 0 && so_far_.last.camera_time_ns != 0 ? by_camera_ns : by_host_ns;
  so_far_.last = report;
  so_far_.missed = report.missed;
  return Message(std::as_bytes(std::span(payload_)));
}

std::optional<Message> RecordingReader::next(bool even_if_late) {
  return about_file(path_, [&]() -> std::optional<Message> {
    while (const std::uint32_t kind = next_chunk()) {
      if (kind == kFrameChunk || (kind == kLateFrameChunk && even_if_late)) {
        if (const std::optional<Message> frame = as_frame(kind == kLateFrameChunk)) return frame;
      } else if (kind == kCalibrationChunk) {
        calibration_number_ = static_cast<std::uint32_t>(taken<std::uint64_t>(payload_));
        calibration_ = std::make_shared<const Calibration>(decode_calibration(payload_));
      } else if (kind == kSetupChunk) {
        setup_ = setup_from_json(so_far_.setups.emplace_back(payload_), calibration_number_, calibration_);
      } else if (kind == kChannelChunk) {
        const auto sample = taken<Sample>(payload_);
        so_far_.channels[std::string(payload_)].push_back(sample);
      } else if (kind == kEndChunk) {
        so_far_.missed = taken<std::uint64_t>(payload_);
        so_far_.ended = true;
      }
    }
    return std::nullopt;
  });
}

void paste_patches(const Message& message, const MutableImageView& frame) {
  for (std::string_view rest(reinterpret_cast<const char*>(message.patches.data()), message.patches.size());
       !rest.empty();) {
    const auto box = taken<PatchBox>(rest);
    const std::size_t bytes = box.stored_bytes(frame.format.type) - sizeof box;
    if (std::min({box.left, box.top, box.width, box.height}) < 0 ||
        box.left > frame.format.width - box.width || box.top > frame.format.height - box.height ||
        bytes > rest.size()) {
      throw InputError("the pixels of frame {} do not fit the image", message.report.frame);
    }
    const MutableImageView place = frame.crop(box.left, box.top, box.width, box.height);
    copy_pixels({reinterpret_cast<const std::byte*>(rest.data()), place.format, place.format.row_bytes()},
                place);
    rest.remove_prefix(bytes);
  }
}

}  // namespace beadloop
