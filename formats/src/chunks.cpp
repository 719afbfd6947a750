#include "chunks.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstring>

namespace beadloop {
namespace {

constexpr std::uint32_t kMark = 0xB5D1C4A7;
constexpr std::uint64_t kAlignment = 8;

struct ChunkHeader {
  std::uint32_t mark;
  /// Of all that follows it, up to the padding.
  std::uint32_t crc;
  std::uint32_t kind;
  std::uint32_t bytes;
};

std::uint64_t padded(std::uint64_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

std::uint32_t checksum(const ChunkHeader& header, std::initializer_list<std::string_view> parts) {
  uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(&header) + offsetof(ChunkHeader, kind), 8);
  for (const std::string_view part : parts) {
    if (!part.empty()) crc = crc32_z(crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  return static_cast<std::uint32_t>(crc);
}

void flip(void* bytes, std::uint64_t bit) {
  static_cast<std::byte*>(bytes)[bit / 8] ^= std::byte{1} << bit % 8;
}

/// Which one bit of a payload would change its CRC-32 by this. Each earlier bit goes through one more step of
/// the register.
std::optional<std::uint64_t> wrong_bit(std::uint32_t difference, std::uint64_t bytes) {
  constexpr std::uint32_t kPolynomial = 0xEDB88320;
  std::uint32_t effect = kPolynomial;
  for (std::uint64_t bit = 8 * bytes; bit-- > 0; effect = effect >> 1 ^ (effect % 2 == 1 ? kPolynomial : 0)) {
    if (effect == difference) return bit;
  }
  return std::nullopt;
}

}  // namespace

void append_chunk(std::string& to, ChunkKind kind, std::string_view first, std::string_view rest) {
  if (rest.size() >> 31 != 0) throw InputError("a calibration of 2 GB cannot be recorded");
  ChunkHeader header{kMark, 0, kind, static_cast<std::uint32_t>(first.size() + rest.size())};
  header.crc = checksum(header, {first, rest});
  to.append(bytes_of(header)).append(first).append(rest).append(padded(header.bytes) - header.bytes, '\0');
}

void ChunkFile::read(std::uint64_t offset, void* into, std::size_t bytes) {
  const auto start = static_cast<off_t>(offset);
  if (bytes > 0 && ((ftello(file_.get()) != start && fseeko(file_.get(), start, SEEK_SET) != 0) ||
                    std::fread(into, bytes, 1, file_.get()) != 1))
    throw InputError("cannot be read at byte {}", offset);
}

std::optional<Chunk> ChunkFile::claim_at(std::uint64_t offset) {
  ChunkHeader header{};
  if (offset + sizeof header > size_) return Chunk{.start = offset, .end = offset + sizeof header};
  read(offset, &header, sizeof header);
  if (header.mark != kMark) return std::nullopt;
  return Chunk{header.kind, {}, offset, offset + sizeof header + padded(header.bytes)};
}

std::optional<Chunk> ChunkFile::at(std::uint64_t offset) {
  ChunkHeader header{};
  if (offset + sizeof header > size_) return std::nullopt;
  read(offset, &header, sizeof header);
  const std::uint64_t end = offset + sizeof header + padded(header.bytes);
  if (header.mark != kMark || end > size_) return std::nullopt;
  words_.resize(padded(header.bytes) / kAlignment);
  read(offset + sizeof header, words_.data(), padded(header.bytes));
  const std::string_view payload(reinterpret_cast<const char*>(words_.data()), header.bytes);
  if (checksum(header, {payload}) != header.crc) return std::nullopt;
  return Chunk{header.kind, payload, offset, end};
}

std::optional<Chunk> ChunkFile::next_from(std::uint64_t offset) {
  if (std::optional<Chunk> chunk = at(offset)) return chunk;
  constexpr std::uint64_t kBlockBytes = 1 << 16;
  std::string block;
  // The earlier chunk may have lost its padding. Blocks overlap, so that no mark falls between two.
  for (std::uint64_t start = offset - (kAlignment - 1); start < size_;
       start += kBlockBytes - (sizeof kMark - 1)) {
    block.resize(std::min(kBlockBytes, size_ - start));
    read(start, block.data(), block.size());
    for (std::size_t i = block.find(bytes_of(kMark)); i != std::string::npos;
         i = block.find(bytes_of(kMark), i + 1)) {
      if (std::optional<Chunk> chunk = at(start + i)) return chunk;
    }
  }
  return std::nullopt;
}

std::optional<Chunk> ChunkFile::mended(std::uint64_t start, std::uint64_t end) {
  // In so many bytes, other damage passes for one wrong bit once in 250 times. Settings are shorter.
  constexpr std::uint64_t kMaxBytes = 2 << 20;
  ChunkHeader header{};
  if (end <= start + sizeof header || end - start > kMaxBytes) return std::nullopt;
  const std::uint64_t room = end - start - sizeof header;
  words_.resize(padded(room) / kAlignment);
  read(start, &header, sizeof header);
  read(start + sizeof header, words_.data(), room);
  const auto payload = [&] {
    return std::string_view(reinterpret_cast<const char*>(words_.data()), header.bytes);
  };
  const auto fits = [&] { return header.mark == kMark && padded(header.bytes) == room; };
  for (std::uint64_t bit = 0; bit < 8 * sizeof header; ++bit) {
    flip(&header, bit);
    if (fits() && checksum(header, {payload()}) == header.crc)
      return Chunk{header.kind, payload(), start, end};
    flip(&header, bit);
  }
  const std::optional<std::uint64_t> bit =
      fits() ? wrong_bit(checksum(header, {payload()}) ^ header.crc, header.bytes) : std::nullopt;
  if (!bit) return std::nullopt;
  flip(words_.data(), *bit);
  return Chunk{header.kind, payload(), start, end};
}

}  // namespace beadloop
