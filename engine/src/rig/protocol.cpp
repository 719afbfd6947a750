#include "engine/rig/protocol.hpp"

#include <algorithm>

#include "engine/live/experiment.hpp"

namespace beadloop {
namespace {

/// Goes through the steps on paper.
class Planner {
 public:
  explicit Planner(Experiment& experiment)
      : experiment_(&experiment), state_(experiment.session().state()), recording_(state_->recorder) {}

  void go_through(const std::vector<Protocol::Step>& steps) {
    for (const Protocol::Step& step : steps) {
      if (const auto* repeat = std::get_if<Protocol::Repeat>(&step.action)) {
        add(*repeat);
        continue;
      }
      ++plan.steps;
      about_file(fmt::format("line {}", step.line),
                 [&] { std::visit([this](const auto& action) { this->add(action); }, step.action); });
    }
  }

  ProtocolPlan plan;

 private:
  void add(const Protocol::Move& move) {
    const Axis& axis = experiment_->rig().axis(move.axis);
    const AxisSettings& settings = axis.settings();
    axis.check(move.to, {});
    double& place = places_.try_emplace(&axis, axis.status().position).first->second;
    const double shortest_s =
        std::abs(move.to - std::exchange(place, move.to)) / settings.speed.value_or(INFINITY);
    if (move.seconds && *move.seconds < shortest_s)
      throw InputError("at its 'speed', {} needs {:.3g} s for this ramp", settings.name, shortest_s);
    plan.duration_s += move.seconds.value_or(shortest_s) + settings.settle_s;
    auto& [min, max] = plan.ranges.try_emplace(settings.name, move.to, move.to).first->second;
    min = std::min(min, move.to);
    max = std::max(max, move.to);
  }

  void add(const Protocol::Wait& wait) { plan.duration_s += wait.seconds; }

  // Every round after the first starts as the second does.
  void add(const Protocol::Repeat& repeat) {
    go_through(repeat.steps);
    if (repeat.times == 1) return;
    const ProtocolPlan before = plan;
    go_through(repeat.steps);
    plan.duration_s += (repeat.times - 2) * (plan.duration_s - before.duration_s);
    plan.steps += (repeat.times - 2) * (plan.steps - before.steps);
  }

  void add(const RecordingRequest& request) {
    experiment_->folder().check(request.name);
    if (std::exchange(recording_, true))
      throw InputError("a recording is still going at this step; end that first");
  }

  void add(const Protocol::EndRecording& /*end*/) {
    if (!std::exchange(recording_, false)) throw InputError("nothing is being recorded at this step");
  }

  void add(const ZeroRequest& request) {
    const RunSetup& setup = state_->setup;
    if (!setup.has_z()) throw InputError("no bead is calibrated, so none can be zeroed");
    if (request.beads && request.beads->empty())
      throw InputError("'beads' is empty; leave it out to zero all");
    for (const std::uint32_t id : request.beads.value_or(RunState::Ids())) {
      if (setup.beads[setup.index_of(id)].model < 0) throw InputError("bead {} is not calibrated", id);
    }
    plan.duration_s += request.frames * experiment_->session().monitor().period_s();
  }

  static void add(const Protocol::AddNote& note) { check_note(note.text); }

  Experiment* experiment_;
  std::shared_ptr<const RunState> state_;
  bool recording_;
  std::map<const Axis*, double> places_;
};

}  // namespace

ProtocolPlan plan_protocol(const Protocol& protocol, Experiment& experiment) {
  Planner planner(experiment);
  planner.go_through(protocol.steps);
  return planner.plan;
}

}  // namespace beadloop
