#include "engine/live/instrument_ports.hpp"

#include <algorithm>
#include <cmath>

namespace beadloop {
namespace {

void obey(InstrumentMovie& instrument, std::atomic<std::int64_t>& steps, const TextListener::Line& line) {
  if (line.size() == 1 && line[0].name == "step") {
    steps += static_cast<std::int64_t>(std::clamp(line[0].value.value_or(1), 0.0, 1e9));
  } else if (const std::optional<double> value = line[0].value;
             line.size() > 1 || !value || !instrument.command(line[0].name, *value)) {
    throw InputError(
        "the commands are magnet_mm, piezo_um and any turns with a number, break with a bead's number, and "
        "step");
  }
}

}  // namespace

std::unique_ptr<InstrumentMovie> make_instrument(const RunSettings& run, const sim::Scene& scene) {
  const double period_s = 1 / run.fps;
  const double exposure_s = std::min(1e-6 * run.camera.exposure_us.value_or(INFINITY), period_s);
  return std::make_unique<InstrumentMovie>(
      scene, sim::Instrument(run.instrument.physics, run.simulator, period_s, exposure_s));
}

InstrumentPorts::InstrumentPorts(InstrumentMovie& instrument, const InstrumentDevice& device,
                                 std::atomic<std::int64_t>& steps, const FrontEnd& user)
    : commands_(device.address, std::bind_front(obey, std::ref(instrument), std::ref(steps)), user.warn) {
  user.tell("the instrument takes commands at " + commands_.address());
  const auto serve = [&](const char* as, LineServer::Transport transport, const std::string& address,
                         const auto& answerer) {
    if (address.empty()) return;
    servers_.push_back(std::make_unique<LineServer>(transport, address, answerer(instrument.axes())));
    user.tell(fmt::format("its axes are {} at {}", as, servers_.back()->address()));
  };
  serve("a GCS controller", LineServer::Transport::tcp, device.gcs, gcs_controller);
  serve("Zaber devices", LineServer::Transport::tcp, device.zaber, zaber_chain);
  serve("a UDP device", LineServer::Transport::udp, device.udp, udp_device);
}

}  // namespace beadloop
