// What a user can ask of a live run, besides the axes' own requests.
#pragma once

#include "engine/live/run_state.hpp"

namespace beadloop {

struct ZeroRequest {
  /// By default all but the references that have a height meanwhile.
  std::optional<RunState::Ids> beads;
  int frames = 100;
  double z_um = 0;
  bool lowest = false;

  static void declare(auto& s, auto&& visit) {
    visit(kBeadsSetting.meaning_here("The beads to zero; by default all but the references"), s.beads);
    visit({"frames", 1, 1e6, "Over how many frames the height is measured"}, s.frames);
    visit({"z_um", -kMaxHeightUm, kMaxHeightUm, "What that height is to read as"}, s.z_um);
    visit({"lowest", "Take the lowest height in those frames, and not the mean"}, s.lowest);
  }
};

struct PlaneRequest {
  std::optional<double> z_um;
  int frames = 10;

  static void declare(auto& s, auto&& visit) {
    visit({"z_um", -kMaxHeightUm, kMaxHeightUm, "The height at which the stage has settled"}, s.z_um);
    visit({"frames", 1, 1000, "How many frames to take there"}, s.frames);
  }
};

struct CalibrationRequest {
  std::string name = "calibration";
  /// By default all that the stack shows.
  std::optional<RunState::Ids> beads;

  static void declare(auto& s, auto&& visit) {
    visit({"name", "What the file's name starts with"}, s.name);
    visit(kBeadsSetting.meaning_here("The beads to calibrate; by default all that the stack shows"), s.beads);
  }
};

struct RecordingRequest {
  std::string name = kRecordingName;
  bool pixels = false;

  static void declare(auto& s, auto&& visit) {
    visit({"name", "What the file's name starts with"}, s.name);
    visit({"pixels", "Keep the pixels around each bead"}, s.pixels);
  }
};

/// When some values of channels began to hold. With neither, it is now.
struct ChannelStamp {
  std::optional<double> frame;
  std::optional<double> time_s;

  static void declare(auto& s, auto&& visit) {
    visit({"frame", 0, 1e15, "The number of the first frame"}, s.frame);
    visit({"time_s", 0, 1e9, "The time, on the tracker's clock"}, s.time_s);
  }
};

}  // namespace beadloop
