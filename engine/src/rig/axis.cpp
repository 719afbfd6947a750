#include "engine/rig/axis.hpp"

#include <algorithm>
#include <utility>

namespace beadloop {
namespace {

using Seconds = std::chrono::duration<double>;

// How often the device is read: while it moves, at rest, and while it is in trouble.
constexpr std::chrono::milliseconds kMovingInterval{5};
constexpr std::chrono::milliseconds kRestingInterval{50};
constexpr std::chrono::milliseconds kRetryInterval{250};
// Of the range. It is wide, since the device's own word that it has arrived is what counts.
constexpr double kToleranceShare = 0.01;
// Of the tolerance. A smaller change is the sensor's noise, and not progress or a move by hand.
constexpr double kNoiseShare = 0.1;
// Of a move's length. A stage that is tuned for speed swings out this far.
constexpr double kOvershootShare = 0.25;
// A lead that was held up goes on from where it was, and does not jump ahead.
constexpr Seconds kLongestLeadStep{0.1};

Instant instant_now() {
  return std::chrono::steady_clock::now();
}

/// Lets go of a lock for as long as a call takes.
auto unlocked(std::unique_lock<std::mutex>& lock, const auto& call) {
  const auto relock = [](std::unique_lock<std::mutex>* own) { own->lock(); };
  lock.unlock();
  const std::unique_ptr<std::unique_lock<std::mutex>, decltype(relock)> guard(&lock);
  return call();
}

}  // namespace

struct Axis::Move {
  /// NaN for homing.
  double target;
  std::optional<double> speed;
  /// Where the device was last sent, or at first where it is.
  double setpoint;
  /// The stretch that it has any reason to be in.
  double min;
  double max;
  Instant led_at = instant_now();
  /// The last time that it was with its setpoint or had got on, and where it then was.
  Instant progress_at = led_at;
  double progress_position = setpoint;
  std::optional<Instant> arrived_at;
  Stage stage = Stage::waiting;
  std::exception_ptr failure;
};

Axis::Axis(AxisSettings settings, std::shared_ptr<AxisDevice> device, RecordFn record, FrontEnd::SayFn warn,
           bool shared)
    : settings_(std::move(settings)),
      tolerance_(settings_.tolerance.value_or(kToleranceShare * (settings_.max() - settings_.min()))),
      shared_(shared),
      device_(std::move(device)),
      record_(std::move(record)),
      warn_(std::move(warn)),
      quiet_(shared),
      thread_(std::bind_front(&Axis::watch, this)) {}

Axis::Status Axis::status() const {
  const Lock lock(mutex_);
  Status status = status_;
  status.moving = status.moving || move_;
  if (!device_trouble_.empty()) status.trouble = device_trouble_;
  return status;
}

double Axis::measure() {
  Lock lock(mutex_);
  woken_ = true;
  changed_.notify_all();
  changed_.wait(lock, [this, asked = instant_now()] { return read_at_ >= asked; });
  check_device();
  return status_.position;
}

double Axis::resting_place() {
  const double position = measure();
  const Lock lock(mutex_);
  return std::isnan(rest_value_) ? position : rest_value_;
}

void Axis::check_asker(const Asker& asker) const {
  if (stopped_at_ >= asker.since) throw Stopped();
  if (status_.holder != asker.holder) throw InputError("{} is in use by {}", settings_.name, status_.holder);
}

void Axis::check_device() const {
  if (std::isnan(status_.position))
    throw std::runtime_error(fmt::format(
        "{}: {}", settings_.name, device_trouble_.empty() ? "it has not answered yet" : device_trouble_));
}

void Axis::check(double target, const Asker& asker) const {
  settings_.check_target(target);
  Lock lock(mutex_);
  changed_.wait(lock, [this] { return read_at_ != Instant(); });
  check_asker(asker);
  check_device();
}

Axis::Ticket Axis::start(double target, const Asker& asker, std::optional<double> speed) {
  check(target, asker);
  if (settings_.speed) speed = std::min(speed.value_or(INFINITY), *settings_.speed);
  const Lock lock(mutex_);
  check_asker(asker);
  check_device();
  const double from = status_.position;
  // A device that is under way cannot turn at once.
  const bool under_way = move_ || status_.moving;
  return begin({target, speed, from, std::min({from, target, under_way ? settings_.min() : from}),
                std::max({from, target, under_way ? settings_.max() : from})});
}

// An axis that has not been homed may refuse to be read, so its trouble is no obstacle.
Axis::Ticket Axis::start_homing(const Asker& asker) {
  if (!settings_.may_home)
    throw InputError("homing takes no notice of the limits, so {} needs may_home = true", settings_.name);
  const Lock lock(mutex_);
  check_asker(asker);
  return begin({NAN, {}, status_.position, NAN, NAN});
}

Axis::Ticket Axis::begin(Move move) {
  if (move_) move_->failure = std::make_exception_ptr(std::runtime_error("another move took its place"));
  status_.target = move.target;
  status_.trouble.clear();
  quiet_ = false;
  note("_measured", status_.position);
  rest_at(NAN, NAN);
  move_ = std::make_shared<Move>(std::move(move));
  woken_ = true;
  changed_.notify_all();
  return move_;
}

void Axis::cut_short(const Ticket& move) {
  const Lock lock(mutex_);
  if (move == move_ && move->speed)
    status_.target = move->target = std::clamp(move->setpoint, settings_.min(), settings_.max());
}

bool Axis::await(const Ticket& move, Stage stage, std::chrono::milliseconds patience) {
  Lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return move->stage >= stage || move->failure; });
  if (move->stage < stage && move->failure) std::rethrow_exception(move->failure);
  return move->stage >= stage;
}

void Axis::abort_move() {
  if (move_) std::exchange(move_, nullptr)->failure = std::make_exception_ptr(Stopped());
  stop_wanted_ = woken_ = true;
  changed_.notify_all();
}

void Axis::stop() {
  const Lock lock(mutex_);
  stopped_at_ = std::max(stopped_at_, instant_now());
  abort_move();
}

void Axis::close() {
  const Lock lock(mutex_);
  stopped_at_ = Instant::max();
  if (move_) abort_move();
}

bool Axis::was_stopped_since(Instant time) const {
  const Lock lock(mutex_);
  return stopped_at_ >= time;
}

Axis::Hold::Hold(Axis& axis, const Asker& asker) : axis_(&axis) {
  const Lock lock(axis.mutex_);
  axis.check_asker({asker.since});
  if (axis.move_) throw InputError("{} is still moving", axis.settings_.name);
  axis.status_.holder = asker.holder;
}

Axis::Hold::~Hold() {
  const Lock lock(axis_->mutex_);
  axis_->status_.holder.clear();
  // Nobody is left to answer for its move.
  if (axis_->move_) axis_->abort_move();
}

void Axis::fail(const std::string& why) {
  status_.trouble = why;
  std::exchange(move_, nullptr)->failure =
      std::make_exception_ptr(std::runtime_error(fmt::format("{}: {}", settings_.name, why)));
  stop_wanted_ = woken_ = true;
}

void Axis::note(const char* suffix, double value) {
  if (quiet_) return;
  double& last = noted_.try_emplace(suffix, NAN).first->second;
  if (last != value && !(std::isnan(last) && std::isnan(value)))
    record_(settings_.name + suffix, last = value);
}

void Axis::watch(const std::stop_token& stop) {
  Lock lock(mutex_);
  for (bool is_last = false; !is_last;) {
    is_last = stop.stop_requested();
    if (is_last && move_) fail("the run has ended");
    if (is_last && !stop_wanted_) break;
    const Instant began = instant_now();
    const std::string trouble_before = status_.trouble;
    std::string trouble;
    try {
      serve(lock);
    } catch (const std::exception& error) {
      trouble = error.what();
      if (move_) fail(trouble);
      status_.moving = false;
      note("_measured", status_.position = NAN);
      rest_at(NAN, NAN);
    }
    const bool is_new = std::exchange(device_trouble_, trouble) != trouble && !trouble.empty();
    if (is_new || (status_.trouble != trouble_before && !status_.trouble.empty()))
      warn_(fmt::format("{}: {}", settings_.name, is_new ? trouble : status_.trouble));
    read_at_ = began;
    changed_.notify_all();
    const auto interval = !trouble.empty()          ? kRetryInterval
                          : move_ || status_.moving ? kMovingInterval
                                                    : kRestingInterval;
    changed_.wait_for(lock, stop, interval, [this] { return std::exchange(woken_, false); });
  }
}

void Axis::serve(Lock& lock) {
  if (std::exchange(stop_wanted_, false)) {
    try {
      unlocked(lock, [this] { device_->stop(); });
    } catch (const std::exception&) {
      stop_wanted_ = true;
      throw;
    }
  }
  // A stop may have come meanwhile, which is sent before any later move.
  const Ticket move = stop_wanted_ ? nullptr : move_;
  if (move) lead(lock, *move);
  const AxisReading reading = unlocked(lock, [this] { return device_->read(); });
  status_.moving = reading.moving;
  note("_measured", status_.position = reading.position);
  if (!move_) return note_rest(reading);
  if (move == move_) judge(*move, reading);
}

void Axis::lead(Lock& lock, Move& move) {
  const bool is_homing = std::isnan(move.target);
  if (move.stage != Stage::waiting && (is_homing || move.setpoint == move.target)) return;
  if (is_homing) {
    unlocked(lock, [this] { device_->home(); });
  } else {
    const Instant before = std::exchange(move.led_at, instant_now());
    const double most = move.speed
                            ? *move.speed * std::min<Seconds>(move.led_at - before, kLongestLeadStep).count()
                            : INFINITY;
    move.setpoint = std::clamp(std::clamp(move.target, move.setpoint - most, move.setpoint + most),
                               settings_.min(), settings_.max());
    note("_target", move.setpoint);
    unlocked(lock, [this, setpoint = move.setpoint] { device_->move_to(setpoint); });
  }
  move.stage = Stage::sent;
  changed_.notify_all();
}

void Axis::judge(Move& move, const AxisReading& reading) {
  const Instant now = instant_now();
  const double position = reading.position;
  const double overshoot = kOvershootShare * (move.max - move.min);
  const double lowest = std::min(move.min, std::max(move.min - overshoot, settings_.min())) - tolerance_;
  const double highest = std::max(move.max, std::min(move.max + overshoot, settings_.max())) + tolerance_;
  if (!shared_ && (position < lowest || position > highest))
    return fail(
        fmt::format("it was stopped at {:g}, which is not on its way to {:g}", position, move.target));

  const bool is_homing = std::isnan(move.target);
  const bool is_with_setpoint = is_homing || std::abs(position - move.setpoint) <= tolerance_;
  const bool is_led = !is_homing && move.setpoint != move.target;
  const bool has_arrived = (is_with_setpoint || shared_) && !is_led && !reading.moving;
  if (has_arrived || (is_led && is_with_setpoint) ||
      !(std::abs(position - move.progress_position) <= kNoiseShare * tolerance_)) {
    move.progress_at = now;
    move.progress_position = position;
  }
  if (now - move.progress_at > Seconds(settings_.timeout_s))
    return fail(
        fmt::format("it has stayed at {:g} for {:g} s, and has not arrived", position, settings_.timeout_s));

  move.arrived_at = has_arrived ? std::optional(move.arrived_at.value_or(now)) : std::nullopt;
  if (!move.arrived_at || now - *move.arrived_at < Seconds(settings_.settle_s)) return;
  move.stage = Stage::arrived;
  rest_at(position, is_homing || !is_with_setpoint ? position : move.target);
  move_ = nullptr;
}

// The axis's own channel holds one value for as long as it rests, whoever moved it there.
void Axis::note_rest(const AxisReading& reading) {
  if (std::abs(reading.position - rest_position_) <= kNoiseShare * tolerance_) return;
  const double place = reading.moving ? NAN : reading.position;
  rest_at(place, place);
}

void Axis::rest_at(double measured, double value) {
  rest_position_ = measured;
  note("", rest_value_ = value);
}

}  // namespace beadloop
