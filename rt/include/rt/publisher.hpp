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

  // The rest are real-time-safe. Those that send return how many datagrams could not be sent.

  void begin_frame(const Frame& frame, std::uint64_t untracked_frames);
  /// `positions` are the frame's first ones, more with each call. Sends the datagrams that they complete.
  int send_ready(std::span<const Position> positions);
  /// No records, and the last frame's number and times.
  int send_heartbeat(bool last_of_run);

 private:
  struct Consumer {
    std::unique_ptr<DatagramSink> sink;
    std::size_t records_per_datagram;
    std::vector<std::byte> datagrams;  // room for a frame's
    std::uint32_t sequence = 0;
    std::size_t next_part = 0;
  };

  void begin(std::uint32_t flags);
  /// `records` are the first of `all`.
  int send(std::span<const beadloop_record> records, std::size_t all);

  double pixel_um_;
  Clock* clock_;
  beadloop_header header_;
  /// Each keeps its bead's last valid position.
  std::vector<beadloop_record> records_;
  std::size_t fresh_records_ = 0;  // those of this frame
  std::vector<Consumer> consumers_;
};

}  // namespace beadloop
