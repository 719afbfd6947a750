#pragma once

#include <cmath>
#include <condition_variable>
#include <functional>
#include <thread>

#include "drivers/axes.hpp"
#include "engine/front_end.hpp"

namespace beadloop {

using Instant = std::chrono::steady_clock::time_point;

/// declare() explains each member.
struct AxisSettings {
  std::string name;
  AxisDeviceSettings device;
  std::string role;
  std::optional<double> speed;
  std::optional<double> tolerance;
  double settle_s = 0;
  double timeout_s = 5;
  double z_per_unit = 1;
  bool pulls_at_max = false;
  bool may_home = false;

  static void declare(auto& s, auto&& visit) {
    visit({"name", "What requests and recordings call the axis. End it with the unit, as in magnet_mm"},
          s.name);
    for_each_setting(s.device, visit);
    visit({"role", "focus, magnet or turns. The page and the shipped protocols find an axis by its role"},
          s.role);
    visit({"speed", 1e-9, 1e9,
           "A top speed in units a second, which the run keeps by sending many small moves. Without it the "
           "device goes at its own speed"},
          s.speed);
    visit(
        {"tolerance", 1e-9, kMaxPosition, "How near its target a move must end; by default 1% of the range"},
        s.tolerance);
    visit({"settle_s", 0, 60, "How long to wait after a move, for a stage that still rings"}, s.settle_s);
    visit({"timeout_s", 0.01, 1e9, "After how long without progress a move has failed"}, s.timeout_s);
    visit(Setting("z_per_unit", -1e4, 1e4,
                  "For the focus: by how many um the beads' z rises for each unit. It is -1 for a piezo in "
                  "um that lifts the objective and not the sample")
              .but_not_zero(),
          s.z_per_unit);
    visit({"pulls_at_max", "For the magnet: the force is highest at max, and not at min"}, s.pulls_at_max);
    visit({"may_home",
           "Allow homing. The device then seeks its reference mark, and takes no notice of the limits"},
          s.may_home);
  }

  [[nodiscard]] double min() const { return device.min.value_or(0); }
  [[nodiscard]] double max() const { return device.max.value_or(0); }
  /// Throws InputError unless it is within the limits.
  void check_target(double target) const { check_setting({name.c_str(), min(), max(), ""}, target); }
};

/// A user has stopped what was asked for.
class Stopped : public std::runtime_error {
 public:
  Stopped() : std::runtime_error("it was stopped") {}
};

/// Watches over one device on a thread of its own, and is the only way to it. It sends no position beyond the
/// limits, and stops a device that goes astray. All of it is thread-safe.
class Axis {
 public:
  /// What is unknown is NaN.
  struct Status {
    double position = NAN;
    /// Of the last move.
    double target = NAN;
    bool moving = false;
    /// What is wrong with the device, or else why the last move failed.
    std::string trouble;
    /// What has it to itself, such as "the sweep".
    std::string holder;
  };

  /// Who asks for a move, and since when. A stop after that time refuses it, wherever it was queued.
  struct Asker {
    Instant since = std::chrono::steady_clock::now();
    /// Empty for a single move.
    std::string holder;
  };

  /// One move, which the axis fills in under its lock.
  struct Move;
  using Ticket = std::shared_ptr<Move>;

  /// Takes the values of the axis's channels.
  using RecordFn = std::function<void(const std::string& channel, double value)>;

  /// Other programs command a device that is `shared` too. So it may end up anywhere, and nothing is recorded
  /// until its first move from here.
  Axis(AxisSettings settings, std::shared_ptr<AxisDevice> device, RecordFn record, FrontEnd::SayFn warn,
       bool shared = false);

  [[nodiscard]] const AxisSettings& settings() const { return settings_; }
  [[nodiscard]] Status status() const;
  /// A position that is read after this call. Throws std::runtime_error if the device gives none.
  double measure();
  /// Likewise, but the target if it still rests there, so that steps from there do not gather the sensor's
  /// error.
  double resting_place();

  /// Throws what start() would, and moves nothing: InputError for a target beyond the limits or an axis that
  /// another holds, Stopped, or std::runtime_error while the device is in trouble.
  void check(double target, const Asker& asker) const;
  /// Takes the place of any move under way. With a speed, it leads the device there.
  Ticket start(double target, const Asker& asker, std::optional<double> speed = {});
  Ticket start_homing(const Asker& asker);
  /// Makes a move that is being led end where it now is.
  void cut_short(const Ticket& move);

  enum class Stage : std::uint8_t { waiting, sent, arrived };
  /// Returns whether the move has come that far in time. Throws Stopped, or std::runtime_error if it failed.
  bool await(const Ticket& move, Stage stage = Stage::arrived,
             std::chrono::milliseconds patience = std::chrono::hours(100'000));

  /// Does not wait for the device. If that cannot be reached, it is stopped as soon as it can.
  void stop();
  /// Stops any move, and refuses all later ones.
  void close();
  [[nodiscard]] bool was_stopped_since(Instant time) const;

  /// While it lives, the axis takes moves from this asker alone.
  class Hold {
   public:
    /// Throws InputError if the axis is held or moving.
    Hold(Axis& axis, const Asker& asker);
    ~Hold();
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

   private:
    Axis* axis_;
  };

 private:
  using Lock = std::unique_lock<std::mutex>;

  void check_asker(const Asker& asker) const;
  void check_device() const;
  Ticket begin(Move move);
  void abort_move();
  void fail(const std::string& why);
  void rest_at(double measured, double value);
  void note(const char* suffix, double value);

  // The thread's own. It holds the lock except while it speaks to the device.
  void watch(const std::stop_token& stop);
  void serve(Lock& lock);
  void lead(Lock& lock, Move& move);
  void judge(Move& move, const AxisReading& reading);
  void note_rest(const AxisReading& reading);

  const AxisSettings settings_;
  const double tolerance_;
  const bool shared_;
  std::shared_ptr<AxisDevice> device_;
  RecordFn record_;
  FrontEnd::SayFn warn_;

  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  Status status_;
  std::string device_trouble_;
  Ticket move_;
  bool quiet_;
  bool stop_wanted_ = false;
  bool woken_ = false;
  Instant stopped_at_;
  /// When the last finished attempt to read the device began.
  Instant read_at_;
  /// Where it was measured when it last came to rest, and what its channel has said since.
  double rest_position_ = NAN;
  double rest_value_ = NAN;
  std::map<std::string, double> noted_;
  std::jthread thread_;
};

}  // namespace beadloop
