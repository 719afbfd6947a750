#pragma once

#include "drivers/simulator.hpp"
#include "engine/live/instrument_ports.hpp"

namespace beadloop {

/// The camera of a run, with the clock and the cores that it and the loop share.
class Feed {
 public:
  /// The simulator renders its own footage unless it is given some, which must then outlive it. Throws
  /// InputError if the camera is not there.
  Feed(const RunSettings& run, const FrontEnd& user, const Footage* footage = nullptr);

  [[nodiscard]] Camera& camera() { return *camera_; }
  [[nodiscard]] const ImageFormat& format() const { return format_; }
  [[nodiscard]] Clock& clock() { return clock_; }
  [[nodiscard]] const Realtime& realtime() const { return realtime_; }
  /// Null unless the camera is simulated, and unless it is the simulator.
  [[nodiscard]] const sim::Scene* scene() const { return scene_.get(); }
  [[nodiscard]] const Footage* footage() const { return footage_; }

  /// As the camera tells it, or else as it was set, or 0. Thread-safe.
  [[nodiscard]] double exposure_s() const;

  /// Null unless the camera is the simulated instrument.
  [[nodiscard]] InstrumentMovie* instrument() { return instrument_; }

  /// The camera's, or the simulated instrument's axes if the run lists none. Both are thread-safe.
  [[nodiscard]] std::vector<Knob> knobs() {
    return knobs_are_axes_ ? instrument_->knobs() : camera_->knobs();
  }
  [[nodiscard]] bool knobs_are_axes() const { return knobs_are_axes_; }
  /// Throws InputError for a knob that it lacks, or a value out of range.
  void turn(const std::string& name, double value);

 private:
  void open_instrument(const RunSettings& run, const CameraHost& host, const FrontEnd& user);

  Realtime realtime_;
  std::int64_t spin_ns_;
  MonotonicClock clock_;
  std::unique_ptr<sim::Scene> scene_;
  std::unique_ptr<Footage> own_footage_;
  const Footage* footage_;
  std::atomic<std::int64_t> steps_ = 0;
  std::unique_ptr<Camera> camera_;
  ImageFormat format_;
  std::atomic<double> set_exposure_s_;
  InstrumentMovie* instrument_ = nullptr;
  bool knobs_are_axes_ = false;
  std::unique_ptr<InstrumentPorts> ports_;
};

}  // namespace beadloop
