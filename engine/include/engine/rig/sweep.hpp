#pragma once

#include "engine/rig/axis.hpp"

namespace beadloop {

struct SweepRequest {
  std::string axis = "focus";
  std::optional<double> from;
  std::optional<double> to;
  std::optional<double> step;
  int frames = 5;
  std::optional<bool> turn;

  static void declare(auto& s, auto&& visit) {
    visit({"axis", "The name or role of the axis that moves the focus"}, s.axis);
    visit({"from", -kMaxPosition, kMaxPosition, "One end of the range, counted from where the axis is now"},
          s.from);
    visit({"to", -kMaxPosition, kMaxPosition, "The other end, counted in the same way"}, s.to);
    visit({"step", 1e-9, kMaxPosition, "The largest step between two planes; by default 0.1 um of z"},
          s.step);
    visit({"frames", 1, 1000, "How many frames to take at each plane"}, s.frames);
    visit({"turn", "Also film one turn of the magnet. By default it does if there is a turns axis"}, s.turn);
  }
};

/// Leads the focus through a range and back. Going both ways tells the sample's drift from its shape.
class Sweep {
 public:
  /// Takes a plane's frames. `z_um` measures the height of the moment, counted from the sweep's start.
  using PlaneFn = std::function<void(const std::function<double()>& z_um)>;

  /// Takes hold of the axis and checks the whole way, but moves nothing. Throws as Axis::check().
  Sweep(Axis& axis, const SweepRequest& request, Instant asked);

  [[nodiscard]] int planes() const { return static_cast<int>(targets_.size()); }
  /// Ends where it began, also if `take` throws. After a stop or a failed move it stays where it is.
  /// `at_middle` is called in the middle of the range, after the last plane, if it is given.
  void run(const PlaneFn& take, const std::function<void()>& at_middle = {});

 private:
  Axis* axis_;
  Axis::Asker asker_;
  Axis::Hold hold_;
  double start_;
  std::vector<double> targets_;
};

/// Leads the magnet through one whole turn, and back. The axis counts in turns.
class TurnSweep {
 public:
  /// No angle is then further than 7.5 degrees from one that was filmed.
  static constexpr int kSteps = 24;

  /// As Sweep's. It turns whichever way the limits leave room for.
  TurnSweep(Axis& axis, Instant asked);

  /// Calls `take` at each step, and ends as Sweep::run() does.
  void run(const std::function<void()>& take);

 private:
  Axis* axis_;
  Axis::Asker asker_;
  Axis::Hold hold_;
  double start_;
  double end_;
};

}  // namespace beadloop
