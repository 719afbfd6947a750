#pragma once

#include <memory>
#include <span>
#include <vector>

#include "beadloop_datagram.h"
#include "core/calibration.hpp"
#include "core/camera.hpp"
#include "core/clock.hpp"
#include "rt/udp.hpp"

namespace beadloop {

inline constexpr int kLeastDatagramBytes = BEADLOOP_HEADER_BYTES + BEADLOOP_RECORD_BYTES;

/// Turns positions into datagrams for every consumer. Not thread-safe.
class Publisher {
 public:
  /// The clock must outlive it.
  Publisher(const Calibration& calibration, double pixel_um, Clock& clock);

  /// `max_bytes` is from kLeastDatagramBytes to BEADLOOP_MAX_DATAGRAM_BYTES. Not real-time-safe.
  void add_consumer(std::unique_ptr<DatagramSink> sink, int max_bytes);

  // These are real-time-safe, and return how many datagrams could not be sent.
  int send_frame(const Frame& frame, std::span<const Position> positions, std::uint64_t untracked_frames);
  /// No records, and the last frame's number and times.
  int send_heartbeat(bool last_of_run);

 private:
  struct Consumer {
    std::unique_ptr<DatagramSink> sink;
    std::size_t records_per_datagram;
    std::uint32_t sequence = 0;
  };

  int send(std::span<const beadloop_record> records, std::uint32_t flags);

  double pixel_um_;
  Clock* clock_;
  beadloop_header header_;
  /// Each keeps its bead's last valid position.
  std::vector<beadloop_record> records_;
  std::vector<Consumer> consumers_;
};

}  // namespace beadloop
