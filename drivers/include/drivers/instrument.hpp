#pragma once

#include <mutex>

#include "drivers/axis_servers.hpp"
#include "drivers/cameras.hpp"
#include "sim/instrument.hpp"

namespace beadloop {

/// What the camera of a simulated instrument sees, for ever. Frames must be read in rising order.
class InstrumentMovie final : public Movie {
 public:
  /// The scene must outlive it.
  InstrumentMovie(const sim::Scene& scene, sim::Instrument instrument)
      : scene_(&scene), instrument_(std::move(instrument)) {}

  [[nodiscard]] ImageFormat format() const override { return scene_->format(); }
  [[nodiscard]] std::int64_t frames() const override { return kEndless; }
  void read(std::int64_t index, const MutableImageView& into) override;

  /// As sim::Instrument's, from the next frame on. Both are thread-safe.
  bool command(const std::string& name, double value);
  [[nodiscard]] std::vector<Knob> knobs();

  /// The piezo, the magnet, and any turns. They are thread-safe, and it must outlive them.
  [[nodiscard]] std::vector<ServedAxis> axes();

 private:
  class Actuator;

  const sim::Scene* scene_;
  std::mutex mutex_;
  sim::Instrument instrument_;
  std::int64_t advanced_ = 0;
};

}  // namespace beadloop
