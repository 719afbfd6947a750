#pragma once

#include "engine/rig/axis.hpp"

namespace beadloop {

struct SweepRequest {
  std::string axis = "focus";
  std::optional<double> from;
  std::optional<double> to;
  std::optional<double> step;
  int frames = 5;

  static void declare(auto& s, auto&& visit) {
    visit({"axis", "The name or role of the axis that moves the focus"}, s.axis);
    visit({"from", -kMaxPosition, kMaxPosition, "One end, counted from where the axis is"}, s.from);
    visit({"to", -kMaxPosition, kMaxPosition, "The other"}, s.to);
    visit({"step", 1e-9, kMaxPosition, "The most between two planes; by default 0.1 um of z"}, s.step);
    visit({"frames", 1, 1000, "How many to take at each plane"}, s.frames);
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
  void run(const PlaneFn& take);

 private:
  void go_to(double target) { axis_->await(axis_->start(target, asker_)); }

  Axis* axis_;
  Axis::Asker asker_;
  Axis::Hold hold_;
  double start_;
  std::vector<double> targets_;
};

}  // namespace beadloop
