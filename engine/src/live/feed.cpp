#include "engine/live/feed.hpp"

#include "drivers/v4l2.hpp"

namespace beadloop {

Feed::Feed(const RunSettings& run, const FrontEnd& user, const Footage* footage)
    : realtime_(run.realtime),
      spin_ns_(realtime_.spin_ns()),
      clock_(spin_ns_),
      footage_(footage),
      set_exposure_s_(1e-6 *
                      run.camera.exposure_us.value_or(run.driver == Driver::instrument ? 1e6 / run.fps : 0)) {
  if (run.is_simulated() && footage == nullptr) scene_ = std::make_unique<sim::Scene>(run.simulator);
  // Nobody knows when a real camera's frame will come, so a short spin would be wasted.
  const CameraHost host{.clock = &clock_,
                        .spin_ns = spin_ns_ == MonotonicClock::kLavishSpinNs ? spin_ns_ : 0,
                        .note = user.tell,
                        .on_receiver_start = [this] { std::ignore = realtime_.raise_priority(); }};
  switch (run.driver) {
    case Driver::simulator:
      if (footage == nullptr)
        footage_ =
            (own_footage_ = std::make_unique<Footage>(*scene_, user.progress_of("rendering frames"))).get();
      camera_ = std::make_unique<SimulatedCamera>(*footage_, run.fps, clock_);
      break;
    case Driver::instrument:
      open_instrument(run, host, user);
      break;
    case Driver::genicam:
      camera_ = open_genicam(run.camera, host);
      break;
    case Driver::v4l2:
      camera_ = open_v4l2(run.camera, host);
      break;
    case Driver::ring:
      camera_ = open_ring(run.camera, host);
      break;
    case Driver::replay:
      camera_ = open_replay(run.replay.open({.warn = user.warn}), run.fps, run.repeat, host);
      break;
  }
  format_ = camera_->pool().layout().format;
}

void Feed::open_instrument(const RunSettings& run, const CameraHost& host, const FrontEnd& user) {
  const InstrumentDevice& own = run.instrument;
  std::unique_ptr<InstrumentMovie> movie = make_instrument(run, *scene_);
  knobs_are_axes_ = run.axes.empty();
  instrument_ = movie.get();
  camera_ = own.lockstep ? open_lockstep(std::move(movie), run.fps, steps_, clock_)
                         : open_replay(std::move(movie), run.fps, false, host);
  ports_ = std::make_unique<InstrumentPorts>(*instrument_, own, steps_, user);
}

double Feed::exposure_s() const {
  const double told_s = camera_->exposure_s();
  return told_s > 0 ? told_s : set_exposure_s_.load();
}

void Feed::turn(const std::string& name, double value) {
  std::string names;
  for (const Knob& knob : knobs()) {
    names += " " + knob.name;
    if (knob.name != name) continue;
    check_setting({name.c_str(), knob.lowest, knob.highest, ""}, value);
    knobs_are_axes_ ? void(instrument_->command(name, value)) : camera_->turn(name, value);
    if (name == "exposure_us") set_exposure_s_ = 1e-6 * value;
    return;
  }
  throw InputError("'{}' cannot be set while this camera runs; it has{}", name,
                   names.empty() ? " nothing to set" : names);
}

}  // namespace beadloop
