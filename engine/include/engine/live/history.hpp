#pragma once

#include <mutex>
#include <vector>

#include "core/report.hpp"

namespace beadloop {

/// The last million positions, in fixed memory. Thread-safe.
class History {
 public:
  /// What is unknown or not valid is NaN.
  struct Row {
    double frame;
    /// From the run's first frame, by the host's clock.
    double time_s;
    Triple um;
    Triple sigma_um;
    double angle_rad;
    double sigma_angle_rad;
  };

  void add(const Message& frame, const RunSetup& setup);

  /// A bead's rows from this frame on, oldest first.
  [[nodiscard]] std::vector<Row> of(std::uint32_t bead, double first_frame) const;

 private:
  struct Sample {
    std::uint32_t bead;
    std::array<float, 3> um;
    std::array<float, 3> sigma_um;
    float sigma_angle_rad;
    double angle_rad;
  };
  struct Entry {
    std::uint64_t frame;
    std::int64_t complete_ns;
    /// Its samples, by rising bead, counted from the run's first.
    std::uint64_t first;
    std::uint64_t end;
  };

  mutable std::mutex mutex_;
  std::vector<Sample> samples_ = std::vector<Sample>(1 << 20);
  std::vector<Entry> entries_ = std::vector<Entry>(1 << 16);
  std::uint64_t all_samples_ = 0;
  std::uint64_t all_entries_ = 0;
  std::int64_t start_ns_ = 0;
};

}  // namespace beadloop
