#include "engine/live/serving.hpp"

#include <atomic>
#include <thread>

#include "drivers/gige_server.hpp"
#include "drivers/simulator.hpp"
#include "engine/live/instrument_ports.hpp"

namespace beadloop {
namespace {

void serve_frames(const ServeJob& job, const GigeServer::Settings& camera, const std::string& what,
                  const std::function<ImageView(std::uint64_t frame)>& image, const FrontEnd& user) {
  std::atomic<std::uint64_t> sent = 0;
  std::int64_t time_ns = 0;
  {
    const GigeServer server(camera, [&](std::int64_t period_ns) {
      const std::uint64_t frame = sent++;
      return GigeServer::Shot{image(frame),
                              static_cast<std::uint16_t>((job.first_id - 1 + frame) % ServeJob::kIds + 1),
                              time_ns += period_ns, job.packet_loss};
    });
    user.tell(fmt::format("serving {} {} frames as a GigE Vision camera at {}", what,
                          camera.format.describe(), job.address));
    const auto start = std::chrono::steady_clock::now();
    while (!user.interrupted() && !(job.seconds && std::chrono::steady_clock::now() - start >
                                                       std::chrono::duration<double>(*job.seconds)))
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  user.tell(fmt::format("sent {} frames", sent.load()));
}

}  // namespace

void serve_simulator(const ServeJob& job, const FrontEnd& user) {
  const sim::Scene scene(job.scene);
  const Footage footage(scene, user.progress_of("rendering frames"), job.frames);
  serve_frames(job, {job.address, scene.format(), job.scene.bits, job.fps},
               fmt::format("{} different", footage.pool().size()), std::bind_front(&Footage::image, &footage),
               user);
}

void serve_instrument(const RunSettings& run, const ServeJob& job, const FrontEnd& user) {
  if (run.driver != Driver::instrument || run.instrument.lockstep)
    throw InputError("the configuration to serve needs the [camera] driver 'instrument', without lockstep");
  const sim::Scene scene(run.simulator);
  const std::unique_ptr<InstrumentMovie> instrument = make_instrument(run, scene);
  std::atomic<std::int64_t> steps = 0;
  const InstrumentPorts ports(*instrument, run.instrument, steps, user);
  Image image(scene.format());
  const auto render = [&](std::uint64_t frame) {
    instrument->read(static_cast<std::int64_t>(frame), image.pixels());
    return image.view();
  };
  serve_frames(job, {job.address, scene.format(), run.simulator.bits, run.fps}, "the instrument's", render,
               user);
}

}  // namespace beadloop
