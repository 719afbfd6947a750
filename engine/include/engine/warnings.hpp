#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/physical.hpp"

namespace beadloop {

/// Tells the user of faults that no single position shows. Each is told once. Not thread-safe.
class RunWarnings {
 public:
  using SayFn = std::function<void(const std::string& warning)>;

  explicit RunWarnings(SayFn say) : say_(std::move(say)) {}

  void add(const RunSetup& setup, std::span<const Position> positions, const Drift& drift);
  /// Judges the frames since the last verdict too, however few they are.
  void finish();

 private:
  /// Since the last verdict.
  struct Tally {
    std::uint32_t id = 0;
    int seen_frames = 0;
    int unsuited_frames = 0;
  };

  void watch_references(const RunSetup& setup, std::span<const Position> positions, const Drift& drift);

  SayFn say_;
  std::uint32_t calibration_id_ = 0;
  std::vector<Tally> tallies_;
  std::set<std::uint32_t> told_of_misfit_;
  std::map<std::uint32_t, Standing> told_standings_;
  int frames_ = 0;
  int frames_without_drift_ = 0;
  bool told_of_drift_ = false;
};

}  // namespace beadloop
