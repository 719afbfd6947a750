// PI's General Command Set, syntax version 2. A controller answers no command, and no query that it refuses,
// so each is followed by a query of its last error.
#include <algorithm>
#include <cmath>

#include "axes/makes.hpp"

namespace beadloop {
namespace {

constexpr int kUnknownCommand = 2;
constexpr int kStoppedByCommand = 10;
// A controller may refuse most queries while it seeks its reference mark.
constexpr int kBusy = 1005;
// Of its range. Where a controller cannot tell, an axis is on its target once it is this close.
constexpr double kOnTargetShare = 1e-3;

std::string gcs_cause(int error) {
  static const std::map<int, const char*> causes{{kUnknownCommand, "it does not know the command"},
                                                 {5, "its servo is off, or it has not been homed"},
                                                 {7, "the position is beyond its own limits"},
                                                 {15, "it has no such axis"},
                                                 {kBusy, "it is busy"},
                                                 {-1024, "it cannot follow, and has switched its servo off"}};
  const auto cause = causes.find(error);
  return fmt::format("the controller gives error {}{}", error,
                     cause == causes.end() ? "" : std::string(": ") + cause->second);
}

struct GcsRefusal : DeviceRefusal {
  explicit GcsRefusal(int own_error) : DeviceRefusal(gcs_cause(own_error)), error(own_error) {}
  int error;
};

class GcsAxis final : public AxisDevice {
 public:
  GcsAxis(std::shared_ptr<LineLink> link, const AxisDeviceSettings& settings)
      : link_(std::move(link)),
        axis_(settings.channel),
        scale_(settings.scale.value_or(1)),
        on_target_within_(kOnTargetShare * (settings.max.value_or(0) - settings.min.value_or(0))) {}

  // The position is asked for last, so that it is one from after the arrival.
  AxisReading read() override try {
    AxisReading reading;
    converse([&] {
      const std::optional<double> on_target = ask("ONT?");
      const std::optional<double> position = ask("POS?");
      if (!position) throw GcsRefusal(kUnknownCommand);
      reading.position = *position / scale_;
      reading.moving = on_target ? *on_target == 0 : std::abs(reading.position - target_) > on_target_within_;
      // With its servo off, an axis is never on target, and goes nowhere.
      if (reading.moving && std::isnan(target_)) reading.moving = ask("SVO?") != 0;
    });
    last_position_ = reading.position;
    homing_ = homing_ && reading.moving;
    return reading;
  } catch (const GcsRefusal& refusal) {
    if (!homing_ || refusal.error != kBusy) throw;
    return {last_position_, true};
  }

  void move_to(double position) override {
    converse([&] {
      switch_servo_on();
      command(fmt::format("MOV {} {:.9f}", axis_, position * scale_));
    });
    target_ = position;
  }

  // This stops the controller's other axes too. It is the one way that all controllers have.
  void stop() override {
    converse([&] { command("STP"); });
    target_ = NAN;
  }

  void home() override {
    converse([&] {
      switch_servo_on();
      command("FRF " + axis_);
    });
    homing_ = true;
    target_ = NAN;
  }

 private:
  void converse(const std::function<void()>& talk) {
    link_->converse([&] {
      // An error from before this connection is not ours.
      if (link_->is_fresh()) {
        link_->write("ERR?\n");
        std::ignore = number_in(link_->read_line());
      }
      if (axis_.empty()) axis_ = first_axis();
      talk();
    });
  }

  // Every line of an answer but the last ends in a space.
  std::string first_axis() {
    link_->write("SAI?\n");
    const std::string first = link_->read_line();
    for (std::string line = first; line.ends_with(' ');) line = link_->read_line();
    return first.substr(0, first.find(' '));
  }

  /// Closing the loop can make a stage twitch, so it waits for the first move that a user asks for.
  void switch_servo_on() {
    if (ask("SVO?") == 0) command(fmt::format("SVO {} 1", axis_));
  }

  void command(const std::string& line) {
    link_->write(line + "\nERR?\n");
    const auto error = static_cast<int>(number_in(link_->read_line()));
    if (error != 0 && error != kStoppedByCommand) throw GcsRefusal(error);
  }

  /// Nothing if the controller does not know the query.
  std::optional<double> ask(const char* query) {
    link_->write(fmt::format("{} {}\nERR?\n", query, axis_));
    std::string line = link_->read_line();
    std::erase(line, ' ');
    std::optional<double> value;
    if (line.starts_with(axis_ + '=')) {
      value = number_in(line.substr(axis_.size() + 1));
      line = link_->read_line();
    }
    const auto error = static_cast<int>(number_in(line));
    if (!value && error == 0) throw std::runtime_error("the controller's answers are out of step");
    if (error != 0 && error != kStoppedByCommand && (value || error != kUnknownCommand))
      throw GcsRefusal(error);
    return value;
  }

  std::shared_ptr<LineLink> link_;
  std::string axis_;
  double scale_;
  double on_target_within_;
  double target_ = NAN;
  double last_position_ = NAN;
  bool homing_ = false;
};

}  // namespace

std::unique_ptr<AxisDevice> open_gcs_axis(std::shared_ptr<LineLink> link,
                                          const AxisDeviceSettings& settings) {
  if (!std::ranges::all_of(settings.channel, [](char c) { return std::isalnum(c) != 0 || c == '_'; }))
    throw InputError(R"('channel' must be the controller's name for the axis, such as "1" or "Z")");
  return std::make_unique<GcsAxis>(std::move(link), settings);
}

}  // namespace beadloop
