#include "engine/rig/regulator.hpp"

#include <algorithm>

namespace beadloop {
namespace {

// A measurement is the mean over this time, which averages a tether's motion at a few piconewtons.
constexpr std::chrono::milliseconds kAveraging{100};
// A slow camera is waited for this long. After that its frames count as stale.
constexpr int kMostAveragings = 10;
constexpr double kLeastValidShare = 0.9;
// The share of its error that the focus lock takes out at once. It stays stable if z_per_unit is 3 times off.
constexpr double kFocusGain = 0.5;
// Each step keeps the beads well within a calibration.
constexpr double kMaxFocusStepUm = 0.1;
// Of the clamp's range.
constexpr double kMaxClampStepShare = 0.05;
// If so many moves in a row have each made the error larger, and by this much in all, they go the wrong way.
constexpr int kRunawayMoves = 4;
constexpr double kRunawayUm = 0.1;
// A small move is let finish, since stopping one axis of a controller may stop its others.
constexpr std::chrono::milliseconds kReleaseCheck{500};

/// Throws if the height now means something else.
void check_meaning(const Regulator::Law& law, const RunSetup& first, const RunSetup& now) {
  if (!law.bead) {
    const auto is_as_before = [&](const TrackedBead& bead) {
      const std::optional<std::size_t> index = first.find(bead.id);
      return bead.reference && index && bead.has_model_of(first.beads[*index]);
    };
    if (std::ranges::none_of(now.beads, is_as_before))
      throw std::runtime_error("the references were removed or calibrated again");
    return;
  }
  const TrackedBead& before = first.beads[first.index_of(*law.bead)];
  const TrackedBead& bead = now.beads[now.index_of(*law.bead)];
  if (!bead.has_model_of(before) || bead.zero_um != before.zero_um || bead.reference)
    throw std::runtime_error("the bead was calibrated, zeroed or made a reference");
}

/// Notices that moves make things worse.
class RunawayWatch {
 public:
  /// Takes the error that is measured after each move. Throws once it has seen enough.
  void add(double error_um) {
    if (!(std::abs(error_um) > last_um_)) {
      moves_ = 0;
      first_um_ = std::abs(error_um);
    }
    last_um_ = std::abs(error_um);
    if (++moves_ > kRunawayMoves && last_um_ - first_um_ > kRunawayUm)
      throw std::runtime_error(
          "its moves made the error grow; check the axis's z_per_unit or pulls_at_max, and the gain");
  }

 private:
  int moves_ = 0;
  double first_um_ = 0;
  double last_um_ = NAN;
};

}  // namespace

void Regulator::lock_focus(const FocusLockRequest& request, Instant asked) {
  const std::scoped_lock lock(mutex_);
  Axis& axis = rig_->axis(request.axis);
  const auto state = session_->state();
  const auto serves = [](const TrackedBead& bead) { return bead.reference && bead.model >= 0; };
  if (std::ranges::none_of(state->setup.beads, serves))
    throw InputError("the focus lock needs a calibrated reference bead");
  const std::optional<double> drift_um = measure({}, {});
  if (!drift_um) throw InputError("the references are not valid now");
  const AxisSettings& settings = axis.settings();
  const double um_per_unit = settings.z_per_unit * state->setup.axial_scale;
  start(axis,
        {"the focus lock",
         {},
         *drift_um,
         -kFocusGain / um_per_unit,
         kMaxFocusStepUm / std::abs(um_per_unit),
         settings.min(),
         settings.max()},
        asked);
}

void Regulator::clamp(const ClampRequest& request, Instant asked) {
  const std::scoped_lock lock(mutex_);
  Axis& axis = rig_->axis(request.axis);
  if (!request.bead || !request.z_um) throw InputError("'bead' and 'z_um' are needed");
  if (!request.min || !request.max || *request.min >= *request.max)
    throw InputError(
        "'min' and a higher 'max' are needed, so that the clamp cannot pull harder than you allow");
  const AxisSettings& settings = axis.settings();
  settings.check_target(*request.min);
  settings.check_target(*request.max);
  const auto state = session_->state();
  const TrackedBead& bead = state->setup.beads[state->setup.index_of(*request.bead)];
  if (bead.model < 0 || bead.reference)
    throw InputError("bead {} has no extension: it is a reference, or is not calibrated", bead.id);
  if (const double place = axis.resting_place(); place < *request.min || place > *request.max)
    throw InputError("{} is at {:g}; move it between 'min' and 'max' first", settings.name, place);
  start(axis,
        {"the clamp", bead.id, *request.z_um, settings.pulls_at_max ? -request.gain : request.gain,
         kMaxClampStepShare * (*request.max - *request.min), *request.min, *request.max},
        asked);
}

void Regulator::start(Axis& axis, const Law& law, Instant asked) {
  thread_ = {};
  const Axis::Asker asker{asked, law.name};
  auto hold = std::make_unique<Axis::Hold>(axis, asker);
  status_.with(
      [&](Status& status) { status = {State::on, "", NAN, axis.settings().name, law.bead, law.goal_um}; });
  channels_->add_note(law.bead ? fmt::format("{} holds bead {} at {:g} um", law.name, *law.bead, law.goal_um)
                               : law.name + " is on");
  thread_ = std::jthread([=, this, &axis, hold = std::move(hold),
                          first = session_->state()->setup](const std::stop_token& stop) mutable {
    std::string why;
    try {
      regulate(axis, law, asker, first, stop);
    } catch (const Stopped&) {
      why.clear();
    } catch (const std::exception& error) {
      why = error.what();
    }
    hold.reset();
    const std::string sentence =
        why.empty() ? law.name + " is off" : fmt::format("{} has let go: {}", law.name, why);
    channels_->add_note(sentence);
    if (!why.empty()) user_->warn(sentence);
    status_.with([&](Status& status) { status = {why.empty() ? State::off : State::released, why}; });
  });
}

void Regulator::release() {
  const std::scoped_lock lock(mutex_);
  thread_ = {};
  status_.with([](Status& status) { status = {}; });
}

std::optional<double> Regulator::measure(std::optional<std::uint32_t> bead, const std::stop_token& stop) {
  const auto state = session_->state();
  // No exposure may have begun before now.
  Monitor::Survey wanted{clock_->now_ns() + std::llround(state->setup.exposure_s * kNsPerSecond)};
  if (bead) wanted.beads[*bead];
  const Monitor::SurveyPtr survey = session_->monitor().start_survey(wanted);
  for (int i = 0; i < kMostAveragings && wanted.frames == 0 && rest(stop, kAveraging); ++i)
    wanted = survey->copy();
  const Monitor::Heights& heights = bead ? wanted.beads[*bead] : wanted.drift;
  if (heights.count == 0 ||
      static_cast<double>(heights.count) < kLeastValidShare * static_cast<double>(wanted.frames))
    return std::nullopt;
  return heights.mean_um() - (bead ? state->setup.beads[state->setup.index_of(*bead)].zero_um : 0);
}

void Regulator::regulate(Axis& axis, const Law& law, const Axis::Asker& asker, const RunSetup& first,
                         const std::stop_token& stop) {
  RunawayWatch runaway;
  while (!stop.stop_requested() && !axis.was_stopped_since(asker.since)) {
    const double error_um = measure(law.bead, stop).value_or(NAN) - law.goal_um;
    check_meaning(law, first, session_->state()->setup);
    const Axis::Status device = axis.status();
    std::string why;
    double target = NAN;
    if (std::isnan(device.position)) {
      why = device.trouble;
    } else if (std::isnan(error_um)) {
      why = "it has no fresh, valid heights";
    } else {
      const double from = axis.resting_place();
      const double wanted = from + std::clamp(law.units_per_um * error_um, -law.max_step, law.max_step);
      target = std::clamp(wanted, law.min, law.max);
      if (std::abs(target - from) > 2 * law.max_step)
        throw std::runtime_error("the axis was moved out of its range");
      if (target == from && wanted != from) why = "it is at the end of its range";
    }
    status_.with([&](Status& status) {
      status.state = why.empty() ? State::on : State::holding_still;
      status.why = why;
      status.error_um = error_um;
    });
    if (!why.empty() || stop.stop_requested()) {
      runaway = {};
      continue;
    }
    runaway.add(error_um);
    for (const Axis::Ticket move = axis.start(target, asker);
         !axis.await(move, Axis::Stage::arrived, kReleaseCheck);) {
      if (stop.stop_requested()) return;
    }
  }
}

}  // namespace beadloop
