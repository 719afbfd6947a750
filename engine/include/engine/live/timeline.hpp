#pragma once

#include <functional>
#include <mutex>

#include "core/report.hpp"
#include "engine/live/channels.hpp"

namespace beadloop {

/// Every bead's height and every channel, in bins of time, back to the start of the recording. Its memory
/// does not grow with time: the bins of the longest view get wider. Thread-safe.
class Timeline {
 public:
  /// The values of one bin.
  struct Cell {
    float mean = kUnknown;
    float min = kUnknown;
    float max = kUnknown;
    std::uint32_t count = 0;

    void add(const Cell& other);
  };

  struct View {
    /// The start of the first bin, on the loop's clock.
    std::int64_t start_ns = 0;
    std::int64_t bin_ns = 0;
    std::size_t bins = 0;
    std::map<std::uint32_t, std::vector<Cell>> beads;
    std::map<std::string, std::vector<Cell>> channels;
  };

  /// The channels must outlive it.
  explicit Timeline(const Channels& channels);

  void add(const Message& frame, const RunSetup& setup);
  /// Makes the longest view start again.
  void restart();

  /// Of the last so many seconds, or else of all. Heights are less each bead's zero in this set-up.
  [[nodiscard]] View view(const RunSetup& setup, std::span<const std::uint32_t> beads,
                          std::optional<double> seconds) const;

 private:
  /// Bin number n of a series lies at n modulo its size.
  struct Strip {
    std::int64_t bin_ns;
    /// Whether it makes room by widening its bins, and not by forgetting the oldest.
    bool widens = false;
    std::optional<std::int64_t> start_ns;
    std::int64_t last_bin = 0;
    std::map<std::uint32_t, std::vector<Cell>> beads;
    std::map<std::string, std::vector<Cell>> channels;

    /// Returns where that time's bin lies.
    std::size_t advance_to(std::int64_t time_ns);
    void for_each_series(const std::function<void(std::vector<Cell>&)>& use);
  };

  void close_bin();

  const Channels* channels_;
  mutable std::mutex mutex_;
  /// From fine to coarse.
  std::array<Strip, 3> strips_;
  /// The finest bin, while it fills.
  std::int64_t open_ns_ = 0;
  std::uint32_t generation_ = 0;
  std::vector<std::pair<std::uint32_t, Cell>> open_;
};

}  // namespace beadloop
