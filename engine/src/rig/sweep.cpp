#include "engine/rig/sweep.hpp"

#include <algorithm>
#include <span>

namespace beadloop {
namespace {

/// Does some work at each target, and ends at `home`.
void visit_each(Axis& axis, const Axis::Asker& asker, std::span<const double> targets, double home,
                const std::function<void(std::size_t)>& work) {
  const auto go_to = [&](double target) { axis.await(axis.start(target, asker)); };
  for (std::size_t i = 0; i < targets.size(); ++i) {
    go_to(targets[i]);
    try {
      work(i);
    } catch (const std::exception&) {
      go_to(home);
      throw;
    }
  }
  go_to(home);
}

}  // namespace

Sweep::Sweep(Axis& axis, const SweepRequest& request, Instant asked)
    : axis_(&axis), asker_{asked, "the sweep"}, hold_(axis, asker_), start_(axis.resting_place()) {
  constexpr double kDefaultStepUm = 0.1;
  constexpr double kMostSteps = 2000;
  // So that a range of a whole number of steps does not get one more.
  constexpr double kRounding = 1e-6;
  const AxisSettings& settings = axis.settings();
  if (!request.from || !request.to || request.from == request.to)
    throw InputError("'from' and 'to' are needed, and must differ");
  const double first = start_ + *request.from;
  const double last = start_ + *request.to;
  if (std::min({first, last, start_}) < settings.min() || std::max({first, last, start_}) > settings.max())
    throw InputError(
        "the sweep would take {} from {:g} through {:g} to {:g}, and its limits are {:g} to {:g}",
        settings.name, start_, first, last, settings.min(), settings.max());
  const double step = request.step.value_or(kDefaultStepUm / std::abs(settings.z_per_unit));
  const double wanted = std::max(std::ceil(std::abs(last - first) / step - kRounding), 1.0);
  if (wanted > kMostSteps) throw InputError("a sweep may have at most {} steps each way", kMostSteps);
  const auto steps = static_cast<int>(wanted);
  for (int i = -steps; i <= steps; ++i) targets_.push_back(std::lerp(last, first, std::abs(i) / wanted));
}

void Sweep::run(const PlaneFn& take, const std::function<void()>& at_middle) {
  std::vector<double> targets = targets_;
  if (at_middle) targets.push_back(targets_[targets_.size() / 4]);
  visit_each(*axis_, asker_, targets, start_, [&](std::size_t i) {
    if (i == targets_.size()) return at_middle();
    take([this] { return (axis_->measure() - start_) * axis_->settings().z_per_unit; });
  });
}

TurnSweep::TurnSweep(Axis& axis, Instant asked)
    : axis_(&axis),
      asker_{asked, "the sweep"},
      hold_(axis, asker_),
      start_(axis.resting_place()),
      end_(start_ + (start_ + 1 <= axis.settings().max() ? 1 : -1)) {
  if (const AxisSettings& settings = axis.settings(); end_ < settings.min())
    throw InputError("the limits of {} leave no room for a whole turn; set 'turn' to false", settings.name);
}

void TurnSweep::run(const std::function<void()>& take) {
  std::vector<double> targets(kSteps);
  for (int i = 0; i < kSteps; ++i) targets[i] = std::lerp(start_, end_, 1.0 * i / kSteps);
  visit_each(*axis_, asker_, targets, start_, [&](std::size_t) { take(); });
}

}  // namespace beadloop
