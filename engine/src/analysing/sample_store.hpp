#pragma once

#include "engine/trace_source.hpp"

namespace beadloop::analysing {

/// The channels by which a trace is split: the one that the user names, and the turns.
enum Watched : std::uint8_t { kBy, kTurns, kWatchedChannels };
using WatchedValues = std::array<double, kWatchedChannels>;

/// One bead in one frame. What is unknown or not valid is NaN.
struct Sample {
  std::int64_t frame;
  double time_s;
  WatchedValues watched;
  /// From the bead's first position.
  std::array<float, 3> um;
  /// Along the axis that is fitted.
  float sigma_um;
  float angle_rad;
  float sigma_angle_rad;
  float exposure_s;
  /// A hash of its zero, references, calibration and exposure, and of where the other axes are.
  std::uint32_t state : 31;
  std::uint32_t is_reference : 1;

  [[nodiscard]] bool is_valid() const {
    return !std::isnan(um[0]) || !std::isnan(um[1]) || !std::isnan(um[2]);
  }
};

/// The lowest, the mean and the highest of a long course, in few enough bins to be drawn.
class Envelope {
 public:
  struct Bin {
    double time_s = 0;
    double lowest = kUnknown;
    double highest = kUnknown;
    double sum = 0;
    double known = 0;
  };

  void add(double time_s, double value);
  std::vector<Bin> bins;

 private:
  std::size_t count_ = 0;
  std::size_t width_ = 1;
};

/// A trace, sorted by bead in a temporary file, so that memory does not grow with its length. Any thread may
/// read it.
class SampleStore {
 public:
  struct Bead {
    Triple origin_um{kUnknown, kUnknown, kUnknown};
    std::size_t size = 0;
    std::size_t valid = 0;
    /// Where its whole blocks are in the file. The rest stays in memory.
    std::vector<std::int64_t> blocks;
    std::vector<Sample> rest;
    std::int64_t last_frame = -1;
    bool is_sorted = true;
  };

  /// A channel's name is empty if it is not watched. Throws InputError.
  SampleStore(TraceReader& trace, const std::array<std::string, kWatchedChannels>& watched, int axis,
              const ProgressFn& progress);

  /// Goes through a bead's samples from `first` up to `end`, by rising frames.
  void for_each(const Bead& bead, std::size_t first, std::size_t end,
                const std::function<void(std::span<const Sample>)>& use) const;
  [[nodiscard]] Sample at(const Bead& bead, std::size_t index) const;

  std::map<std::uint32_t, Bead> beads;
  /// One for each of the trace's channels.
  std::vector<Envelope> channels;
  /// The first frame's and the last one's.
  std::array<Report, 2> reports{};

 private:
  void add(Bead& bead, const Sample& sample);
  void sort(std::uint32_t id, Bead& bead, const std::string& name);

  File file_;
  std::int64_t file_bytes_ = 0;
};

}  // namespace beadloop::analysing
