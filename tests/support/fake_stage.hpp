#pragma once

#include <algorithm>
#include <cmath>

#include "core/guarded.hpp"
#include "drivers/axis_servers.hpp"

namespace beadloop::test {

/// A stage that goes one step each time that it is read, so that no test depends on the time. It remembers
/// all that it was told and everywhere that it has been.
class FakeStage final : public AxisDevice {
 public:
  struct State {
    double position = 1;
    double target = 1;
    /// 0 jams it, and a negative one sends it away from its target.
    double step = 0.25;
    std::vector<double> targets;
    double lowest = 1;
    double highest = 1;
    int stops = 0;
    int homings = 0;
    int reads = 0;
    /// While it is set, every call throws it.
    std::string error;
  };

  AxisReading read() override {
    return unless_broken([](State& s) {
      ++s.reads;
      const double way = s.target - s.position;
      s.position = std::abs(way) <= s.step || way == 0 ? s.target : s.position + (way > 0 ? s.step : -s.step);
      s.lowest = std::min(s.lowest, s.position);
      s.highest = std::max(s.highest, s.position);
      return AxisReading{s.position, s.position != s.target};
    });
  }
  void move_to(double position) override {
    unless_broken([&](State& s) { s.targets.push_back(s.target = position); });
  }
  void stop() override {
    unless_broken([](State& s) { s.target = s.position, ++s.stops; });
  }
  void home() override {
    unless_broken([](State& s) { s.target = 0, ++s.homings; });
  }

  [[nodiscard]] State now() const { return state.copy(); }
  void set_step(double step) {
    state.with([&](State& s) { s.step = step; });
  }
  void set_error(const std::string& error) {
    state.with([&](State& s) { s.error = error; });
  }

  Guarded<State> state{State()};

 private:
  template <class Use>
  std::invoke_result_t<Use, State&> unless_broken(const Use& use) {
    return state.with([&](State& s) { return s.error.empty() ? use(s) : throw std::runtime_error(s.error); });
  }
};

}  // namespace beadloop::test
