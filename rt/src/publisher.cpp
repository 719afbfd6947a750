#include "rt/publisher.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <utility>

namespace beadloop {
namespace {

// The structs have no padding, so on a little-endian host they are their own encoding.
static_assert(std::endian::native == std::endian::little &&
              sizeof(beadloop_header) == BEADLOOP_HEADER_BYTES &&
              sizeof(beadloop_record) == BEADLOOP_RECORD_BYTES);

std::uint32_t saturated(std::int64_t value) {
  return static_cast<std::uint32_t>(
      std::clamp<std::int64_t>(value, 0, std::numeric_limits<std::uint32_t>::max()));
}

template <class T>
T known_or_zero(T value) {
  return std::isfinite(value) ? value : 0;
}

}  // namespace

Publisher::Publisher(const Calibration& calibration, double pixel_um, Clock& clock)
    : pixel_um_(pixel_um),
      clock_(&clock),
      header_{.magic = {'B', 'E', 'A', 'D'},
              .version = BEADLOOP_DATAGRAM_VERSION,
              .header_bytes = BEADLOOP_HEADER_BYTES,
              .record_bytes = BEADLOOP_RECORD_BYTES,
              .run_id = std::random_device()(),
              .complete_ns = clock.now_ns(),
              .calibration_id = calibration.id} {
  for (const Point& bead : calibration.beads) {
    records_.push_back({.bead = static_cast<std::uint32_t>(records_.size()),
                        .x_um = bead.x_px * pixel_um,
                        .y_um = bead.y_px * pixel_um});
  }
}

void Publisher::add_consumer(std::unique_ptr<DatagramSink> sink, int max_bytes) {
  const int bytes = std::clamp(max_bytes, kLeastDatagramBytes, BEADLOOP_MAX_DATAGRAM_BYTES);
  const std::size_t each = static_cast<std::size_t>(bytes - BEADLOOP_HEADER_BYTES) / BEADLOOP_RECORD_BYTES;
  const std::size_t frame_bytes =
      (records_.size() / each + 1) * BEADLOOP_HEADER_BYTES + records_.size() * BEADLOOP_RECORD_BYTES;
  consumers_.push_back({std::move(sink), each, std::vector<std::byte>(frame_bytes)});
}

void Publisher::begin(std::uint32_t flags) {
  header_.flags = flags;
  fresh_records_ = 0;
  for (Consumer& consumer : consumers_) consumer.next_part = 0;
}

void Publisher::begin_frame(const Frame& frame, std::uint64_t untracked_frames) {
  begin(0);
  header_.frame = frame.number;
  header_.camera_time_ns = frame.camera_time_ns;
  header_.complete_ns = frame.complete_ns;
  header_.untracked_frames = saturated(static_cast<std::int64_t>(untracked_frames));
}

int Publisher::send_ready(std::span<const Position> positions) {
  const auto scale = static_cast<float>(pixel_um_);
  for (std::size_t i = std::exchange(fresh_records_, positions.size()); i < positions.size(); ++i) {
    const Position& position = positions[i];
    beadloop_record& record = records_[i];
    record.status = position.status;
    record.misfit = known_or_zero(position.misfit);
    if (!position.valid()) continue;
    record.x_um = position.x_px * pixel_um_;
    record.y_um = position.y_px * pixel_um_;
    record.z_um = known_or_zero(position.z_um);
    record.sigma_x_um = known_or_zero(position.sigma_x_px * scale);
    record.sigma_y_um = known_or_zero(position.sigma_y_px * scale);
    record.sigma_z_um = known_or_zero(position.sigma_z_um);
  }
  return send(std::span(records_).first(positions.size()), records_.size());
}

int Publisher::send_heartbeat(bool last_of_run) {
  begin(BEADLOOP_HEARTBEAT | (last_of_run ? BEADLOOP_LAST_DATAGRAM : 0));
  return send({}, 0);
}

int Publisher::send(std::span<const beadloop_record> records, std::size_t all) {
  int failures = 0;
  for (Consumer& consumer : consumers_) {
    const std::size_t step = consumer.records_per_datagram;
    const std::size_t parts = std::max<std::size_t>((all + step - 1) / step, 1);
    const std::size_t complete = records.size() == all ? parts : records.size() / step;
    header_.parts = static_cast<std::uint16_t>(parts);
    header_.age_ns = saturated(clock_->now_ns() - header_.complete_ns);
    std::byte* end = consumer.datagrams.data();
    for (; consumer.next_part < complete; ++consumer.next_part) {
      const std::size_t first = consumer.next_part * step;
      const auto part = records.subspan(first, std::min(step, all - first));
      header_.part = static_cast<std::uint16_t>(consumer.next_part);
      header_.records = static_cast<std::uint16_t>(part.size());
      header_.sequence = consumer.sequence++;
      std::memcpy(end, &header_, sizeof header_);
      end = std::ranges::copy(std::as_bytes(part), end + sizeof header_).out;
    }
    failures += consumer.sink->send_many({consumer.datagrams.data(), end},
                                         sizeof header_ + step * sizeof(beadloop_record));
  }
  return failures;
}

}  // namespace beadloop
