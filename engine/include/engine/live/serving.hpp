#pragma once

#include "engine/live/run_settings.hpp"

namespace beadloop {

struct ServeJob {
  /// A GigE Vision frame has a 16-bit id, which is never 0.
  static constexpr int kIds = 65535;

  sim::Settings scene;
  std::string address = "127.0.0.1";
  double fps = 100;
  int frames = 1000;
  int first_id = 1;
  double packet_loss = 0;
  std::optional<double> seconds;

  static void declare(auto& s, auto&& visit) {
    visit({"address", "The address of this host at which it answers"}, s.address);
    visit({"fps", 0.1, 1e5, "Frames a second, until a client sets another rate"}, s.fps);
    visit({"frames", 2, 4000, "How many frames to play forwards and backwards"}, s.frames);
    visit({"first_id", 1, kIds, "The first frame's id"}, s.first_id);
    visit({"packet_loss", 0, 1, "The share of the packets to lose"}, s.packet_loss);
    visit(kSecondsSetting, s.seconds);
  }
};
/// Plays the simulator as a GigE Vision camera.
void serve_simulator(const ServeJob& job, const FrontEnd& user);
/// Likewise a run's simulated instrument, with its scene and at its rate. Its time passes only while a client
/// takes frames.
void serve_instrument(const RunSettings& run, const ServeJob& job, const FrontEnd& user);

}  // namespace beadloop
