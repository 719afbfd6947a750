#include "formats/recording.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "chunks.hpp"
#include "formats/calibration_file.hpp"

namespace beadloop {
namespace {

constexpr std::string_view kMagic("BEADLOG\n");
constexpr std::uint64_t kRecordingVersion = 1;
constexpr std::uint64_t kStartBytes = 16;

// A frame's chunk holds this much of each position. The rest is in a chunk before it, if a bead has an angle.
constexpr std::size_t kStoredPositionBytes = offsetof(Position, angle_rad);

struct StoredAngle {
  double angle_rad;
  float sigma_angle_rad;
  std::uint32_t unused = 0;
};

void keep_latest(std::map<std::string, ChannelSample>& latest, const std::string& name,
                 const ChannelSample& sample) {
  ChannelSample& kept = latest.try_emplace(name, sample).first->second;
  if (sample.time_ns >= kept.time_ns) kept = sample;
}

/// The first time that is later than a frame.
std::int64_t just_after(const Report& frame) {
  return frame.complete_ns + (frame.complete_ns < std::numeric_limits<std::int64_t>::max() ? 1 : 0);
}

}  // namespace

std::vector<std::size_t> ChannelHistory::order_of(std::span<const ChannelSample> samples) {
  std::vector<std::size_t> order(samples.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(samples[i].time_ns, i); });
  return order;
}

ChannelHistory::ChannelHistory(std::span<const ChannelSample> samples) {
  samples_.reserve(samples.size());
  for (const std::size_t i : order_of(samples)) samples_.push_back(samples[i]);
}

double ChannelHistory::at(std::int64_t time_ns) const {
  const auto next = std::ranges::upper_bound(samples_, time_ns, {}, &ChannelSample::time_ns);
  return next == samples_.begin() ? kUnknown : std::prev(next)->value;
}

RecordingEncoder::RecordingEncoder() : bytes(std::string(kMagic).append(bytes_of(kRecordingVersion))) {}

void RecordingEncoder::add_setup(const RunSetup& setup, const std::string& context) {
  calibrations_.number_those_of(setup, [&](std::uint64_t number, const Calibration& calibration) {
    append_chunk(bytes, kCalibrationChunk, bytes_of(number), encode_calibration(calibration));
  });
  const std::string text = setup_to_json(setup, calibrations_, context);
  append_chunk(bytes, kSetupChunk, text);
  append_chunk(setup_copies_, kSetupCopyChunk, bytes_of(std::uint64_t{setup.generation}), text);
}

void RecordingEncoder::add_frame(const Message& message) {
  if (std::ranges::any_of(message.positions, [](const Position& p) { return !std::isnan(p.angle_rad); })) {
    payload_.clear();
    for (const Position& p : message.positions)
      payload_ += bytes_of(StoredAngle{p.angle_rad, p.sigma_angle_rad});
    append_chunk(bytes, kAnglesChunk, bytes_of(message.report.frame), payload_);
  }
  payload_ = bytes_of(message.report);
  for (const Position& p : message.positions) payload_ += bytes_of(p).substr(0, kStoredPositionBytes);
  append_chunk(bytes, message.late ? kLateFrameChunk : kFrameChunk, payload_,
               {reinterpret_cast<const char*>(message.patches.data()), message.patches.size()});
}

void RecordingEncoder::add_channel(const std::string& name, const ChannelSample& sample) {
  append_chunk(bytes, kChannelChunk, bytes_of(sample), name);
  keep_latest(channels_, name, sample);
}

void RecordingEncoder::add_note(const Note& note) {
  append_chunk(bytes, kNoteChunk, bytes_of(note.time_ns), note.text);
}

void RecordingEncoder::repeat() {
  bytes += std::exchange(setup_copies_, {});
  for (const auto& [name, sample] : channels_) append_chunk(bytes, kChannelCopyChunk, bytes_of(sample), name);
}

void RecordingEncoder::end(std::uint64_t missed_frames) {
  repeat();
  append_chunk(bytes, kEndChunk, bytes_of(missed_frames));
}

bool is_recording(const Path& path) {
  std::error_code ignored;
  if (!is_regular_file(path, ignored)) return false;
  std::string start(kMagic.size(), '\0');
  const File file(std::fopen(path.c_str(), "rb"));
  return file && std::fread(start.data(), start.size(), 1, file.get()) == 1 && start == kMagic;
}

RecordingReader::RecordingReader(Path path) : path_(std::move(path)) {
  File file = about_file(path_, [&] { return open_input(path_); });
  std::uint64_t version = 0;
  if (!is_recording(path_) || fseeko(file.get(), kMagic.size(), SEEK_SET) != 0 ||
      std::fread(&version, sizeof version, 1, file.get()) != 1)
    throw InputError("{}: is not a beadloop recording", path_.string());
  if (version != kRecordingVersion) {
    throw InputError("{}: the recording has format version {}, and this beadloop reads {}; upgrade it",
                     path_.string(), version, kRecordingVersion);
  }
  file_ = std::make_unique<ChunkFile>(std::move(file), file_size(path_));
  rewind();
}

RecordingReader::~RecordingReader() = default;

void RecordingReader::rewind() {
  offset_ = kStartBytes;
  calibrations_ = {};
  setup_ = {};
  has_setup_ = false;
  sought_generation_.reset();
  damage_ = damage_by_last_frame_ = {};
  latest_.clear();
  angles_.clear();
  so_far_ = {};
}

double RecordingReader::share_read() const {
  return static_cast<double>(offset_) / static_cast<double>(file_->size());
}

std::vector<std::string> RecordingReader::SoFar::losses() const {
  std::vector<std::string> sentences;
  if (damaged_bytes > 0) {
    sentences.push_back(fmt::format(
        "{} bytes are damaged, and {}", damaged_bytes,
        damaged_frames == 0
            ? "no frame is known to be lost"
            : fmt::format("{} frame{} left out", damaged_frames, damaged_frames == 1 ? " is" : "s are")));
  }
  if (may_lack_channel_values && !channels.empty())
    sentences.emplace_back(
        "the damage may hide a change of a channel, so after it each is unknown until its next value");
  if (lacks_calibration) sentences.emplace_back("a calibration is damaged; the positions do not need it");
  if (missed > 0) sentences.push_back(fmt::format("the disk was too slow or too full for {} frames", missed));
  return sentences;
}

void RecordingReader::tell_losses(const std::function<void(const std::string&)>& warn) const {
  for (const std::string& loss : so_far_.losses()) warn(fmt::format("{}: {}", path_.string(), loss));
}

void RecordingReader::note_damage(std::uint64_t start, std::uint64_t end) {
  // A channel's chunk has a header of 16 bytes, and takes at least 40.
  constexpr std::uint64_t kMaxChannelBytes = 16 + sizeof(ChannelSample) + kMaxChannelNameBytes;
  constexpr std::uint64_t kSlackBytes = 16;
  so_far_.damaged_bytes += std::max(start, end) - std::min(start, end);
  if (end <= start) return;
  damage_ = {start, end};
  const std::optional<Chunk> claim = file_->claim_at(start);
  const bool is_one_long_chunk = claim && claim->end - start > kMaxChannelBytes + kSlackBytes &&
                                 end <= claim->end + kSlackBytes && claim->end <= end + kSlackBytes;
  if (is_one_long_chunk && claim->kind == kFrameChunk) ++so_far_.damaged_frames;
  if (is_one_long_chunk || end == file_->size()) return;
  so_far_.may_lack_channel_values = true;
  for (const auto& [name, last] : latest_) {
    if (!std::isnan(last.value))
      add_sample(name, {std::max(last.time_ns, just_after(so_far_.last)), kUnknown});
  }
}

void RecordingReader::add_sample(const std::string& name, const ChannelSample& sample) {
  so_far_.channels[name].push_back(sample);
  keep_latest(latest_, name, sample);
}

std::optional<Chunk> RecordingReader::next_chunk() {
  if (offset_ == file_->size()) return std::nullopt;
  std::optional<Chunk> chunk = file_->next_from(offset_);
  if (chunk) {
    if (chunk->start != offset_) note_damage(offset_, chunk->start);
    offset_ = chunk->end;
    return chunk;
  }
  // A chunk that the file ends in is no damage: its writer is still at work, or was killed.
  const std::optional<Chunk> claim = file_->claim_at(offset_);
  if (!claim || claim->end <= file_->size()) note_damage(offset_, file_->size());
  offset_ = file_->size();
  return std::nullopt;
}

void RecordingReader::use_setup(std::string_view text) {
  setup_ = setup_from_json(so_far_.setups.emplace_back(text), [&](std::uint32_t number) {
    const auto found = calibrations_.all().find(number);
    return found == calibrations_.all().end() ? nullptr : found->second;
  });
  has_setup_ = true;
  if (setup_.calibration) {
    calibrations_.keep_those_of(setup_);
  } else {
    so_far_.lacks_calibration = true;
  }
}

void RecordingReader::recover_setup(std::uint32_t generation) {
  for (std::optional<Chunk> chunk = file_->next_from(offset_); chunk; chunk = file_->next_from(chunk->end)) {
    if (chunk->kind == kSetupCopyChunk && taken<std::uint64_t>(chunk->payload) == generation)
      return use_setup(chunk->payload);
  }
  const std::optional<Chunk> mended = file_->mended(damage_.first, damage_.second);
  if (mended && mended->kind == kSetupChunk) use_setup(mended->payload);
}

void RecordingReader::take_note_of(const Chunk& chunk) {
  std::string_view rest = chunk.payload;
  if (chunk.kind == kCalibrationChunk) {
    const auto number = static_cast<std::uint32_t>(taken<std::uint64_t>(rest));
    calibrations_.add(number, std::make_shared<const Calibration>(decode_calibration(rest)));
  } else if (chunk.kind == kSetupChunk) {
    use_setup(rest);
  } else if (chunk.kind == kChannelChunk || chunk.kind == kChannelCopyChunk) {
    auto sample = taken<ChannelSample>(rest);
    const std::string name(rest);
    if (chunk.kind == kChannelCopyChunk) {
      const ChannelSample last = latest_.contains(name) ? latest_.at(name) : ChannelSample{0, kUnknown};
      if (last.value == sample.value || (std::isnan(last.value) && std::isnan(sample.value))) return;
      sample.time_ns = std::max({sample.time_ns, last.time_ns, just_after(so_far_.last)});
    }
    add_sample(name, sample);
  } else if (chunk.kind == kNoteChunk) {
    const auto time_ns = taken<std::int64_t>(rest);
    so_far_.notes.push_back({time_ns, std::string(rest), so_far_.frames > 0 ? time_s(time_ns) : kUnknown});
  } else if (chunk.kind == kAnglesChunk) {
    angles_ = rest;
  } else if (chunk.kind == kEndChunk) {
    so_far_.missed = taken<std::uint64_t>(rest);
    so_far_.ended = true;
  }
}

Message RecordingReader::message_of(const Report& report, std::string_view stored, bool late) {
  std::string_view angles = angles_;
  const bool has_angles = angles.size() == sizeof report.frame + report.beads * sizeof(StoredAngle) &&
                          taken<std::uint64_t>(angles) == report.frame;
  const std::size_t size =
      sizeof report + stored.size() + report.beads * (sizeof(Position) - kStoredPositionBytes);
  message_.assign(size / sizeof(message_[0]) + 1, 0);
  char* to = std::ranges::copy(bytes_of(report), reinterpret_cast<char*>(message_.data())).out;
  for (std::uint32_t bead = 0; bead < report.beads; ++bead) {
    Position position;
    stored.remove_prefix(stored.copy(reinterpret_cast<char*>(&position), kStoredPositionBytes));
    if (has_angles) {
      const auto angle = taken<StoredAngle>(angles);
      position.angle_rad = angle.angle_rad;
      position.sigma_angle_rad = angle.sigma_angle_rad;
    }
    // Its padding is left as 0.
    bytes_of(position).copy(to, offsetof(Position, sigma_angle_rad) + sizeof position.sigma_angle_rad);
    to += sizeof position;
  }
  std::ranges::copy(stored, to);
  so_far_.has_angles = so_far_.has_angles || has_angles;
  return Message(std::as_bytes(std::span(message_)).first(size), late);
}

// Without its own settings, a frame's beads could be given the wrong numbers.
std::optional<Message> RecordingReader::as_frame(const Chunk& chunk) {
  const bool late = chunk.kind == kLateFrameChunk;
  std::string_view rest = chunk.payload;
  const auto report = taken<Report>(rest);
  const bool has_own_setup = has_setup_ && report.generation == setup_.generation;
  if (!has_own_setup && std::exchange(sought_generation_, report.generation) != report.generation) {
    recover_setup(report.generation);
    // The search has overwritten this chunk, so it is read again.
    offset_ = chunk.start;
    return std::nullopt;
  }
  if (!has_own_setup || report.beads != setup_.beads.size() ||
      rest.size() < report.beads * kStoredPositionBytes) {
    so_far_.damaged_bytes += chunk.end - chunk.start;
    if (!late) ++so_far_.damaged_frames;
    return std::nullopt;
  }
  if (late) return message_of(report, rest, true);
  if (so_far_.frames > 0 && so_far_.damaged_bytes != damage_by_last_frame_.first) {
    // Between two whole frames, their counts tell exactly how many there were.
    const auto recorded = [](const Report& r) { return r.frame - r.dropped - r.broken - r.missed; };
    so_far_.damaged_frames = damage_by_last_frame_.second + recorded(report) - recorded(so_far_.last) - 1;
  }
  damage_by_last_frame_ = {so_far_.damaged_bytes, so_far_.damaged_frames};
  const std::int64_t by_host_ns = report.complete_ns - so_far_.last.complete_ns;
  const std::int64_t by_camera_ns = report.camera_time_ns - so_far_.last.camera_time_ns;
  if (so_far_.frames++ > 0)
    so_far_.time_ns += by_camera_ns > 0 && so_far_.last.camera_time_ns != 0 ? by_camera_ns : by_host_ns;
  so_far_.last = report;
  so_far_.missed = report.missed;
  if (so_far_.frames == 1) {
    for (Note& note : so_far_.notes) note.time_s = time_s(note.time_ns);
  }
  return message_of(report, rest, false);
}

std::optional<Message> RecordingReader::next(bool even_if_late) {
  return about_file(path_, [&]() -> std::optional<Message> {
    while (const std::optional<Chunk> chunk = next_chunk()) {
      if (chunk->kind != kFrameChunk && !(chunk->kind == kLateFrameChunk && even_if_late)) {
        take_note_of(*chunk);
      } else if (const std::optional<Message> frame = as_frame(*chunk)) {
        return frame;
      }
    }
    return std::nullopt;
  });
}

void paste_patches(std::span<const std::byte> patches, const MutableImageView& frame) {
  for (std::string_view rest(reinterpret_cast<const char*>(patches.data()), patches.size()); !rest.empty();) {
    const auto box = taken<PatchBox>(rest);
    const std::size_t bytes = box.stored_bytes(frame.format.type) - sizeof box;
    if (std::min({box.left, box.top, box.width, box.height}) < 0 ||
        box.left > frame.format.width - box.width || box.top > frame.format.height - box.height ||
        bytes > rest.size()) {
      throw InputError("the pixels of a frame do not fit the image");
    }
    const MutableImageView place = frame.crop(box.left, box.top, box.width, box.height);
    copy_pixels({reinterpret_cast<const std::byte*>(rest.data()), place.format, place.format.row_bytes()},
                place);
    rest.remove_prefix(bytes);
  }
}

}  // namespace beadloop
