#pragma once

#include "engine/live/session.hpp"
#include "formats/setup_json.hpp"

namespace beadloop {

/// A checksum of each part of the settings that a run's state grew from. Where the user has changed one
/// since, the settings count and not what was saved.
struct Provenance {
  std::map<std::string, std::uint32_t> checksums;
  /// They have the first numbers.
  int configured_consumers = 0;

  /// Throws InputError if a file that the settings name cannot be read.
  static Provenance of(const RunSettings& run, const ImageFormat& format);
};

/// What a run needs to carry on after it has been killed. docs/control.md has the rules.
struct SavedRun {
  struct Recording {
    std::string name;
    bool pixels = false;
  };

  Provenance provenance;
  RunSetup setup;
  DriftFollower::Memory references;
  std::vector<Point> removed;
  std::uint32_t next_bead = 0;
  std::map<int, ConsumerSettings> consumers;
  int next_consumer = 0;
  std::map<std::string, double> knobs;
  std::optional<Recording> recording;

  static SavedRun of(const Session::Present& present, const Provenance& provenance);

  /// Its calibrations must have their numbers.
  [[nodiscard]] std::string to_json(const CalibrationNumbers& numbers) const;
  /// Throws InputError if it is damaged, or from a later release.
  static SavedRun from_json(std::string_view text,
                            const std::function<CalibrationNumbers::Shared(std::uint32_t)>& calibration_of);

  /// The part of the settings that has changed so that its beads are of no use, or nothing.
  [[nodiscard]] std::string obstacle(const Provenance& now) const;
  /// Gives way to the consumers, the camera's settings and the recording that the settings now ask for, where
  /// those have changed.
  void yield_to(const RunSettings& run, const Provenance& now);
};

}  // namespace beadloop
