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
              sizeof(beadloop_record) == BEADLOOP_RECORD_BYTES &&
              sizeof(beadloop_record) + sizeof(beadloop_record_angle) == BEADLOOP_ANGLE_RECORD_BYTES);

std::uint32_t saturated(std::int64_t value) {
  return static_cast<std::uint32_t>(
      std::clamp<std::int64_t>(value, 0, std::numeric_limits<std::uint32_t>::max()));
}

template <class T>
T known_or_zero(T value) {
  return std::isfinite(value) ? value : 0;
}

}  // namespace

Publisher::Publisher(const RunSetup& setup, Clock& clock)
    : setup_(&setup),
      clock_(&clock),
      references_(setup),
      header_{.magic = {'B', 'E', 'A', 'D'},
              .version = BEADLOOP_DATAGRAM_VERSION,
              .header_bytes = BEADLOOP_HEADER_BYTES,
              .record_bytes = BEADLOOP_RECORD_BYTES,
              .run_id = std::random_device()(),
              .complete_ns = clock.now_ns(),
              .calibration_id = setup.calibration->id},
      angles_(setup.beads.size()) {
  for (const TrackedBead& bead : setup.beads)
    records_.push_back(
        {.bead = bead.id, .x_um = bead.home.x_px * setup.pixel_um, .y_um = bead.home.y_px * setup.pixel_um});
}

void Publisher::add_consumer(std::shared_ptr<Outlet> outlet) {
  std::vector<std::uint32_t> wanted = outlet->settings.beads;
  std::ranges::sort(wanted);
  const int bytes = std::clamp(outlet->settings.max_bytes, kLeastDatagramBytes, BEADLOOP_MAX_DATAGRAM_BYTES);
  const std::size_t record_bytes = outlet->settings.record_bytes();
  const std::size_t each = std::max<std::size_t>((bytes - BEADLOOP_HEADER_BYTES) / record_bytes, 1);
  Route& route = routes_.emplace_back(Route{std::move(outlet), each});
  for (std::uint32_t i = 0; i < records_.size(); ++i) {
    if (wanted.empty() || std::ranges::binary_search(wanted, records_[i].bead)) route.beads.push_back(i);
  }
  route.datagrams.resize((route.beads.size() / each + 1) * BEADLOOP_HEADER_BYTES +
                         route.beads.size() * record_bytes);
}

void Publisher::continue_from(Publisher& earlier) {
  header_ = earlier.header_;
  header_.calibration_id = setup_->calibration->id;
  references_.continue_from(earlier.references_);
  for (std::size_t i = 0; i < earlier.records_.size(); ++i) {
    const std::optional<std::size_t> index = setup_->find(earlier.records_[i].bead);
    if (!index) continue;
    records_[*index] = earlier.records_[i];
    angles_[*index] = earlier.angles_[i];
  }
  earlier.header_.flags = BEADLOOP_HEARTBEAT | BEADLOOP_LAST_DATAGRAM;
  for (Route& route : earlier.routes_) {
    route.next_part = 0;
    if (std::ranges::count(routes_, route.outlet, &Route::outlet) == 0) earlier.send(route, 0);
  }
}

void Publisher::begin_frame(const Frame& frame, std::uint64_t untracked_frames,
                            std::span<const Position> positions) {
  header_.flags = references_.update(positions).beads < 0 ? 0 : BEADLOOP_REFERENCE_SUBTRACTED;
  header_.frame = frame.number;
  header_.camera_time_ns = frame.camera_time_ns;
  header_.complete_ns = frame.complete_ns;
  header_.untracked_frames = saturated(static_cast<std::int64_t>(untracked_frames));
  fresh_records_ = 0;
  for (Route& route : routes_) {
    Outlet& outlet = *route.outlet;
    const bool due = frame.complete_ns >= outlet.due_ns;
    route.next_part = due ? 0 : std::numeric_limits<std::size_t>::max();
    if (!due || !outlet.settings.max_fps) continue;
    // Keeping to a grid makes the mean rate exact, and the slack keeps jitter from skipping a frame.
    const auto period_ns = static_cast<std::int64_t>(kNsPerSecond / *outlet.settings.max_fps);
    outlet.due_ns += period_ns;
    if (outlet.due_ns <= frame.complete_ns) outlet.due_ns = frame.complete_ns + period_ns - period_ns / 16;
  }
}

int Publisher::send_ready(std::span<const Position> positions) {
  for (std::size_t i = std::exchange(fresh_records_, positions.size()); i < positions.size(); ++i) {
    const Physical bead = physical(*setup_, i, positions[i], references_.drift());
    beadloop_record& record = records_[i];
    record.status = bead.status;
    record.misfit = known_or_zero(positions[i].misfit);
    angles_[i].known = 0;
    if (!std::isnan(positions[i].angle_rad))
      angles_[i] = {positions[i].angle_rad, positions[i].sigma_angle_rad, 1};
    if (!bead.valid()) continue;
    record.x_um = bead.um[0];
    record.y_um = bead.um[1];
    record.z_um = known_or_zero(bead.um[2]);
    record.sigma_x_um = known_or_zero(bead.sigma_um[0]);
    record.sigma_y_um = known_or_zero(bead.sigma_um[1]);
    record.sigma_z_um = known_or_zero(bead.sigma_um[2]);
  }
  int failures = 0;
  for (Route& route : routes_) failures += send(route, route.beads.size());
  return failures;
}

int Publisher::send_heartbeat(bool last_of_run) {
  const std::uint32_t flags =
      std::exchange(header_.flags, BEADLOOP_HEARTBEAT | (last_of_run ? BEADLOOP_LAST_DATAGRAM : 0));
  int failures = 0;
  for (Route& route : routes_) {
    const std::size_t next_part = std::exchange(route.next_part, 0);
    failures += send(route, 0);
    route.next_part = next_part;
  }
  header_.flags = flags;
  return failures;
}

int Publisher::send(Route& route, std::size_t count) {
  const std::size_t step = route.records_per_datagram;
  const std::size_t parts = std::max<std::size_t>((count + step - 1) / step, 1);
  const ConsumerSettings& consumer = route.outlet->settings;
  header_.record_bytes = static_cast<std::uint16_t>(consumer.record_bytes());
  header_.parts = static_cast<std::uint16_t>(parts);
  header_.age_ns = saturated(clock_->now_ns() - header_.complete_ns);
  std::byte* end = route.datagrams.data();
  for (; route.next_part < parts; ++route.next_part) {
    const std::size_t first = route.next_part * step;
    const auto part = std::span(route.beads).subspan(first, std::min(step, count - first));
    if (!part.empty() && part.back() >= fresh_records_) break;
    header_.part = static_cast<std::uint16_t>(route.next_part);
    header_.records = static_cast<std::uint16_t>(part.size());
    header_.sequence = route.outlet->sequence++;
    std::memcpy(end, &header_, sizeof header_);
    end += sizeof header_;
    for (const std::uint32_t bead : part) {
      std::memcpy(end, &records_[bead], sizeof(beadloop_record));
      if (consumer.angle)
        std::memcpy(end + sizeof(beadloop_record), &angles_[bead], sizeof(beadloop_record_angle));
      end += consumer.record_bytes();
    }
  }
  return route.outlet->sink->send_many({route.datagrams.data(), end},
                                       sizeof header_ + step * consumer.record_bytes());
}

}  // namespace beadloop
