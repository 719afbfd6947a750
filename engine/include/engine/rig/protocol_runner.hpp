#pragma once

#include "engine/rig/protocol.hpp"

namespace beadloop {

/// Carries out one protocol at a time, on a thread of its own. Thread-safe.
class ProtocolRunner {
 public:
  enum class State : std::uint8_t { running, paused, done, stopped, failed };
  struct Status {
    std::string name;
    ProtocolPlan plan;
    State state = State::running;
    /// The step that it is at, counted from 1 with every repetition, and that step's line.
    std::int64_t step = 0;
    int line = 0;
    /// Without pauses.
    double elapsed_s = 0;
    /// Why it failed.
    std::string why;

    [[nodiscard]] bool is_over() const { return state > State::paused; }
  };

  /// Both must outlive it.
  ProtocolRunner(Experiment& experiment, const FrontEnd& user) : experiment_(&experiment), user_(&user) {}

  /// Checks it whole, takes hold of its axes, and returns. Throws as plan_protocol().
  void start(const Protocol& protocol, Instant asked);
  /// A wait and a ramp halt where they are; any other step is finished first. Throws InputError if none runs.
  void pause(bool paused);
  /// Returns once it has let go of its axes, and has ended any recording that it began.
  void stop();
  /// Of the present protocol, or the last.
  [[nodiscard]] std::optional<Status> status() const { return status_.copy(); }

 private:
  class Run;

  Experiment* experiment_;
  const FrontEnd* user_;
  Guarded<std::optional<Status>> status_;
  /// Held while the thread is started or ended.
  std::mutex mutex_;
  std::jthread thread_;
};

}  // namespace beadloop
