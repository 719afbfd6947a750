#pragma once

#include <memory>
#include <span>
#include <vector>

#include "beadloop_datagram.h"
#include "core/camera.hpp"
#include "core/clock.hpp"
#include "core/references.hpp"
#include "rt/udp.hpp"

namespace beadloop {

inline constexpr int kLeastDatagramBytes = BEADLOOP_HEADER_BYTES + BEADLOOP_RECORD_BYTES;

struct ConsumerSettings {
  UdpAddress to;
  int max_bytes = BEADLOOP_MAX_DATAGRAM_BYTES;
  /// The ids that it wants, of those that there are. Empty for all.
  std::vector<std::uint32_t> beads;
  std::optional<double> max_fps;
  bool angle = false;

  [[nodiscard]] std::size_t record_bytes() const {
    return angle ? BEADLOOP_ANGLE_RECORD_BYTES : BEADLOOP_RECORD_BYTES;
  }

  static void declare(auto& s, auto&& visit) {
    visit({"address",
           "The [HOST:]PORT to send to. The host is a name, an IPv4 address or multicast group, or an IPv6 "
           "address in brackets; by default loopback"},
          s.to.address);
    visit({"max_bytes", kLeastDatagramBytes, BEADLOOP_MAX_DATAGRAM_BYTES,
           "The size of the largest datagram. LabVIEW reads 548 bytes by default"},
          s.max_bytes);
    visit(kBeadsSetting.meaning_here("The beads that this consumer gets; by default all. They must exist, "
                                     "unless the run starts with none"),
          s.beads);
    visit({"max_fps", kFpsSetting.min, kFpsSetting.max,
           "The most frames a second that this consumer gets; by default all"},
          s.max_fps);
    visit({"angle", "Add the angle to each record"}, s.angle);
    visit({"interface", "For a multicast group: the local address of the interface to send on"},
          s.to.interface);
    visit({"ttl", 0, 255, "For a multicast group: the time to live"}, s.to.ttl);
  }
};

/// A consumer, through all the set-ups that it lives to see.
struct Outlet {
  ConsumerSettings settings;
  std::unique_ptr<DatagramSink> sink;
  int id = 0;
  // These are the loop's.
  std::uint32_t sequence = 0;
  std::int64_t due_ns = 0;
};

/// Turns the positions of one set-up into datagrams for every consumer. Not thread-safe.
class Publisher {
 public:
  /// The set-up and the clock must outlive it.
  Publisher(const RunSetup& setup, Clock& clock);

  /// Not real-time-safe.
  void add_consumer(std::shared_ptr<Outlet> outlet);

  // The rest are real-time-safe. Those that send return how many datagrams could not be sent.

  /// Takes over the run's id, the last valid positions and the drift, and says goodbye to consumers that are
  /// gone.
  void continue_from(Publisher& earlier);

  [[nodiscard]] const RunSetup& setup() const { return *setup_; }
  [[nodiscard]] DriftFollower& references() { return references_; }

  /// `positions` must reach the last reference bead.
  void begin_frame(const Frame& frame, std::uint64_t untracked_frames, std::span<const Position> positions);
  /// `positions` are the frame's first ones, more with each call. Sends the datagrams that they complete.
  int send_ready(std::span<const Position> positions);
  /// No records, and the last frame's number and times. It may come between the parts of a frame.
  int send_heartbeat(bool last_of_run);

 private:
  struct Route {
    std::shared_ptr<Outlet> outlet;
    std::size_t records_per_datagram;
    /// Indices, rising.
    std::vector<std::uint32_t> beads;
    std::vector<std::byte> datagrams;  // room for a frame's
    std::size_t next_part = 0;
  };

  /// Sends those datagrams for the first `count` of the route's beads that have not gone and need no more
  /// than the fresh records.
  int send(Route& route, std::size_t count);

  const RunSetup* setup_;
  Clock* clock_;
  DriftFollower references_;
  beadloop_header header_;
  /// Each keeps its bead's last valid position.
  std::vector<beadloop_record> records_;
  std::vector<beadloop_record_angle> angles_;
  std::size_t fresh_records_ = 0;  // those of this frame
  std::vector<Route> routes_;
};

}  // namespace beadloop
