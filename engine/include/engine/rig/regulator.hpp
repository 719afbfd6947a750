#pragma once

#include "engine/live/session.hpp"
#include "engine/rig/rig.hpp"

namespace beadloop {

struct FocusLockRequest {
  std::string axis = "focus";

  static void declare(auto& s, auto&& visit) {
    visit({"axis", "The name or role of the axis that moves the focus"}, s.axis);
  }
};

struct ClampRequest {
  std::string axis = "magnet";
  std::optional<std::uint32_t> bead;
  std::optional<double> z_um;
  std::optional<double> min;
  std::optional<double> max;
  double gain = 2;

  static void declare(auto& s, auto&& visit) {
    visit({"axis", "The name or role of the axis that sets the force"}, s.axis);
    visit({"bead", 0, kLastBeadId, "The bead's number"}, s.bead);
    visit({"z_um", -kMaxHeightUm, kMaxHeightUm, "The extension to hold"}, s.z_um);
    visit({"min", -kMaxPosition, kMaxPosition, "The lowest position that the clamp may use"}, s.min);
    visit({"max", -kMaxPosition, kMaxPosition, "The highest position that the clamp may use"}, s.max);
    visit({"gain", 1e-6, 1e6, "By how many units the axis moves for each um of error"}, s.gain);
  }
};

/// Holds a height by moving an axis, on a thread of its own. It measures, moves, waits for the arrival, and
/// only then measures again, so a slow stage cannot make it swing. Thread-safe.
class Regulator {
 public:
  enum class State : std::uint8_t { off, on, holding_still, released };
  struct Status {
    State state = State::off;
    /// Why it holds still, or has let go.
    std::string why;
    double error_um = NAN;
    std::string axis;
    std::optional<std::uint32_t> bead;
    double goal_um = NAN;
  };

  /// What is held, and how.
  struct Law {
    /// For people to read, such as "the clamp".
    std::string name;
    /// Without one it is the drift of the references.
    std::optional<std::uint32_t> bead;
    double goal_um;
    /// How far the axis moves for each um that the height is above its goal.
    double units_per_um;
    double max_step;
    double min;
    double max;
  };

  /// All of these must outlive it.
  Regulator(Session& session, Clock& clock, Rig& rig, Channels& channels, const FrontEnd& user)
      : session_(&session), clock_(&clock), rig_(&rig), channels_(&channels), user_(&user) {}

  // Each of these takes the place of what it held before. They throw InputError, or as Axis::check().

  /// Keeps the references at the height that they now have.
  void lock_focus(const FocusLockRequest& request, Instant asked);
  void clamp(const ClampRequest& request, Instant asked);

  /// Returns once it has let go of the axis.
  void release();
  [[nodiscard]] Status status() const { return status_.copy(); }

 private:
  void start(Axis& axis, const Law& law, Instant asked);
  /// The mean over the next frames. Nothing if too few come, or too few of them are valid.
  std::optional<double> measure(std::optional<std::uint32_t> bead, const std::stop_token& stop);
  /// Throws why it lets go, unless that is because it was told to.
  void regulate(Axis& axis, const Law& law, const Axis::Asker& asker, const RunSetup& first,
                const std::stop_token& stop);

  Session* session_;
  Clock* clock_;
  Rig* rig_;
  Channels* channels_;
  const FrontEnd* user_;
  Guarded<Status> status_{Status()};
  /// Held while the thread is started or ended.
  std::mutex mutex_;
  std::jthread thread_;
};

}  // namespace beadloop
