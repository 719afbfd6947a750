#include "engine/rig/sweep.hpp"

#include <algorithm>

namespace beadloop {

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

void Sweep::run(const PlaneFn& take) {
  for (const double target : targets_) {
    go_to(target);
    try {
      take([this] { return (axis_->measure() - start_) * axis_->settings().z_per_unit; });
    } catch (const std::exception&) {
      go_to(start_);
      throw;
    }
  }
  go_to(start_);
}

}  // namespace beadloop
