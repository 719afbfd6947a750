#pragma once

#include "analysis/well.hpp"
#include "sample_store.hpp"

namespace beadloop::analysing {

/// A run of a bead's samples in which nothing was changed.
struct Stretch {
  std::uint32_t bead = 0;
  std::size_t first = 0;
  std::size_t end = 0;
  Sample opening{};
  Sample closing{};
  /// Their means.
  WatchedValues watched{};
  /// Only every so many frames have a position, as for a consumer with max_fps.
  std::int64_t stride = 1;

  /// It is fitted in so many, each of which is small enough for memory.
  [[nodiscard]] std::size_t pieces() const;
};

struct Splitting {
  double settle_s = 0;
  /// For the channel that the user named.
  std::optional<double> tolerance;
  /// The watched channels that must have a value.
  std::array<bool, kWatchedChannels> needed{};
};

std::vector<Stretch> stretches_of(const SampleStore& store, std::uint32_t bead, const Splitting& splitting);

/// All of a bead's samples, whatever changes in them.
Stretch whole_of(const SampleStore& store, std::uint32_t bead);

/// A part of a stretch, with a value or NaN for every stride. x and y count from the bead's first position.
struct Piece {
  Piece(const SampleStore& store, const Stretch& stretch, std::size_t index);

  std::array<std::vector<double>, 3> um;
  std::vector<double> angle_rad;
  /// With the noise of the axis that is fitted.
  Sampling sampling;
  double noise_rad2 = 0;
  /// What is wrong with its clock.
  Findings findings;
};

}  // namespace beadloop::analysing
