#include "engine/rig/protocol_runner.hpp"

#include "engine/live/experiment.hpp"

namespace beadloop {
namespace {

// How soon a pause or a stop is noticed. The axes themselves stop at once.
constexpr std::chrono::milliseconds kTick{5};

}  // namespace

/// One protocol from its start to its end.
class ProtocolRunner::Run {
 public:
  Run(ProtocolRunner& runner, const ProtocolPlan& plan, Instant asked)
      : runner_(&runner), experiment_(runner.experiment_), asker_{asked, "the protocol"} {
    if (experiment_->rig().was_stopped_since(asked)) throw Stopped();
    for (const auto& range : plan.ranges) holds_.emplace_back(experiment_->rig().axis(range.first), asker_);
  }

  void carry_out(const Protocol& protocol, const std::stop_token& stop) {
    stop_ = stop;
    State end = State::done;
    std::string why;
    try {
      experiment_->channels().add_note(fmt::format("the protocol {} starts", protocol.name));
      go_through(protocol.steps);
    } catch (const Stopped&) {
      end = State::stopped;
    } catch (const std::exception& error) {
      end = is_stopped() ? State::stopped : State::failed;
      if (end == State::failed) why = error.what();
    }
    holds_.clear();
    const std::string sentence = fmt::format("the protocol {} {}", protocol.name,
                                             end == State::done      ? "is done"
                                             : end == State::stopped ? "was stopped"
                                                                     : "has failed: " + why);
    experiment_->channels().add_note(sentence);
    (end == State::failed ? runner_->user_->warn : runner_->user_->tell)(sentence);
    try {
      if (!experiment_->session().ended()) end_own_recording();
    } catch (const std::exception& error) {
      runner_->user_->warn(error.what());
    }
    update([&](Status& status) {
      status.state = end;
      status.why = why;
    });
  }

 private:
  void update(const std::function<void(Status&)>& edit) {
    runner_->status_.with([&](std::optional<Status>& status) {
      if (status) edit(*status);
    });
  }

  [[nodiscard]] bool is_stopped() const {
    return stop_.stop_requested() || experiment_->rig().was_stopped_since(asker_.since);
  }

  /// Counts the time, and returns whether it is paused. Throws Stopped.
  bool tick() {
    if (is_stopped()) throw Stopped();
    const Instant before = std::exchange(ticked_at_, std::chrono::steady_clock::now());
    bool paused = false;
    update([&](Status& status) {
      paused = status.state == State::paused;
      if (!paused)
        elapsed_s_ = status.elapsed_s += std::chrono::duration<double>(ticked_at_ - before).count();
    });
    return paused;
  }

  void sit_out_a_pause() {
    while (tick()) rest(stop_, kTick);
  }

  void go_through(const std::vector<Protocol::Step>& steps) {
    for (const Protocol::Step& step : steps) {
      sit_out_a_pause();
      update([&](Status& status) {
        if (!std::holds_alternative<Protocol::Repeat>(step.action)) ++status.step;
        status.line = step.line;
      });
      std::visit([this](const auto& action) { take(action); }, step.action);
    }
  }

  void take(const Protocol::Move& move) {
    Axis& axis = experiment_->rig().axis(move.axis);
    std::optional<double> speed;
    if (const double distance = std::abs(move.to - axis.measure()); move.seconds && distance > 0)
      speed = distance / *move.seconds;
    const double end_s = elapsed_s_ + move.seconds.value_or(0);
    for (bool was_cut = true; was_cut; sit_out_a_pause()) {
      const Axis::Ticket ticket = axis.start(move.to, asker_, speed);
      for (was_cut = false; !axis.await(ticket, Axis::Stage::arrived, kTick);) {
        if (tick() && speed && !std::exchange(was_cut, true)) axis.cut_short(ticket);
      }
    }
    // A ramp that has nowhere to go takes its time all the same.
    if (!speed) take(Protocol::Wait{end_s - elapsed_s_});
  }

  void take(const Protocol::Wait& wait) {
    for (const double end_s = elapsed_s_ + wait.seconds; elapsed_s_ < end_s; sit_out_a_pause())
      rest(stop_, kTick);
  }

  void take(const Protocol::Repeat& repeat) {
    for (int i = 0; i < repeat.times; ++i) go_through(repeat.steps);
  }

  void take(const RecordingRequest& request) { recorder_ = experiment_->start_recording(request); }

  // A user may have ended it already.
  void take(const Protocol::EndRecording& /*end*/) {
    if (recorder_) return end_own_recording();
    if (experiment_->session().state()->recorder) experiment_->stop_recording();
  }

  void take(const ZeroRequest& request) {
    experiment_->zero(request, [this] { tick(); });
  }

  void take(const Protocol::AddNote& note) { experiment_->channels().add_note(note.text); }

  void end_own_recording() {
    const std::shared_ptr<Recorder> own = std::exchange(recorder_, nullptr);
    if (own && own == experiment_->session().state()->recorder) experiment_->stop_recording();
  }

  ProtocolRunner* runner_;
  Experiment* experiment_;
  Axis::Asker asker_;
  std::deque<Axis::Hold> holds_;
  std::stop_token stop_;
  std::shared_ptr<Recorder> recorder_;
  Instant ticked_at_ = std::chrono::steady_clock::now();
  double elapsed_s_ = 0;
};

void ProtocolRunner::start(const Protocol& protocol, Instant asked) {
  const std::scoped_lock lock(mutex_);
  if (const std::optional<Status> other = status(); other && !other->is_over())
    throw InputError("the protocol {} is running; stop that first", other->name);
  thread_ = {};
  const ProtocolPlan plan = plan_protocol(protocol, *experiment_);
  auto run = std::make_unique<Run>(*this, plan, asked);
  status_.with([&](std::optional<Status>& status) { status = Status{protocol.name, plan}; });
  thread_ = std::jthread(
      [run = std::move(run), protocol](const std::stop_token& stop) { run->carry_out(protocol, stop); });
}

void ProtocolRunner::pause(bool paused) {
  status_.with([&](std::optional<Status>& status) {
    if (!status || status->is_over()) throw InputError("no protocol is running");
    status->state = paused ? State::paused : State::running;
  });
  experiment_->channels().add_note(paused ? "the protocol is paused" : "the protocol goes on");
}

void ProtocolRunner::stop() {
  const std::scoped_lock lock(mutex_);
  thread_ = {};
}

}  // namespace beadloop
