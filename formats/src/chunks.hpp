#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/files.hpp"

namespace beadloop {

/// docs/formats.md has the payloads.
enum ChunkKind : std::uint8_t {
  kCalibrationChunk = 1,
  kSetupChunk,
  kFrameChunk,
  kChannelChunk,
  kEndChunk,
  kLateFrameChunk,
  kSetupCopyChunk,
  kChannelCopyChunk,
  kNoteChunk,
  kAnglesChunk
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

/// Its payload is the two parts.
void append_chunk(std::string& to, ChunkKind kind, std::string_view first, std::string_view rest = {});

struct Chunk {
  std::uint32_t kind = 0;
  /// Aligned to 8, and good until the next is read.
  std::string_view payload;
  /// In the file, with its header and its padding.
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

/// Finds the intact chunks of a file, wherever damage has left them. Throws InputError if it cannot be read.
class ChunkFile {
 public:
  ChunkFile(File file, std::uint64_t size) : file_(std::move(file)), size_(size) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// The first that starts where an earlier one ends, or after that.
  std::optional<Chunk> next_from(std::uint64_t offset);

  /// What the header here says, unchecked. Nothing if it has no mark.
  std::optional<Chunk> claim_at(std::uint64_t offset);

  /// The chunk between these two, if its checksum shows that just one bit of it is wrong.
  std::optional<Chunk> mended(std::uint64_t start, std::uint64_t end);

 private:
  void read(std::uint64_t offset, void* into, std::size_t bytes);
  std::optional<Chunk> at(std::uint64_t offset);

  File file_;
  std::uint64_t size_;
  std::vector<std::uint64_t> words_;
};

}  // namespace beadloop
