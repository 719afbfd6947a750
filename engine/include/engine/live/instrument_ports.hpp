#pragma once

#include "drivers/instrument.hpp"
#include "engine/live/run_settings.hpp"
#include "engine/live/text_listener.hpp"

namespace beadloop {

/// The scene must outlive it.
std::unique_ptr<InstrumentMovie> make_instrument(const RunSettings& run, const sim::Scene& scene);

/// The ways by which other programs command the simulated instrument.
class InstrumentPorts {
 public:
  /// `steps` counts the frames that were asked for. It and the instrument must outlive the ports.
  InstrumentPorts(InstrumentMovie& instrument, const InstrumentDevice& device,
                  std::atomic<std::int64_t>& steps, const FrontEnd& user);

 private:
  TextListener commands_;
  std::vector<std::unique_ptr<LineServer>> servers_;
};

}  // namespace beadloop
