#pragma once

#include <variant>

#include "engine/live/requests.hpp"
#include "engine/rig/rig.hpp"

namespace beadloop {

/// What is to be done, in order. docs/protocols.md explains each step.
struct Protocol {
  /// A ramp is a move that takes a given time.
  struct Move {
    std::string axis;
    double to;
    std::optional<double> seconds;
  };
  struct Wait {
    double seconds;
  };
  struct EndRecording {};
  struct AddNote {
    std::string text;
  };
  struct Step;
  struct Repeat {
    int times;
    std::vector<Step> steps;
  };
  struct Step {
    /// In its file.
    int line;
    std::variant<Move, Wait, Repeat, RecordingRequest, EndRecording, ZeroRequest, AddNote> action;
  };

  std::string name;
  std::vector<Step> steps;
};

/// What a protocol will do, from the present state of the run.
struct ProtocolPlan {
  /// Without the time of any move whose axis has no `speed`.
  double duration_s = 0;
  /// With every repetition.
  double steps = 0;
  /// The lowest and the highest target of each axis, by its name.
  std::map<std::string, std::pair<double, double>> ranges;
};

class Experiment;

/// Checks every step, and does none. Throws InputError, naming the line, or as Axis::check().
ProtocolPlan plan_protocol(const Protocol& protocol, Experiment& experiment);

}  // namespace beadloop
