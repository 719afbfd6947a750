#include "engine/live/serving.hpp"

#include <atomic>
#include <thread>

#include "drivers/gige_server.hpp"
#include "drivers/simulator.hpp"

namespace beadloop {

void serve_simulator(const ServeJob& job, const FrontEnd& user) {
  const sim::Scene scene(job.scene);
  const Footage footage(scene, user.progress_of("rendering frames"), job.frames);
  std::atomic<std::uint64_t> sent = 0;
  std::int64_t time_ns = 0;
  {
    const GigeServer server(
        {job.address, scene.format(), job.scene.bits, job.fps}, [&](std::int64_t period_ns) {
          const std::uint64_t frame = sent++;
          return GigeServer::Shot{footage.image(frame),
                                  static_cast<std::uint16_t>((job.first_id - 1 + frame) % ServeJob::kIds + 1),
                                  time_ns += period_ns, job.packet_loss};
        });
    user.tell(fmt::format("serving {} different {} frames as a GigE Vision camera at {}",
                          footage.pool().size(), scene.format().describe(), job.address));
    const auto start = std::chrono::steady_clock::now();
    while (!user.interrupted() && !(job.seconds && std::chrono::steady_clock::now() - start >
                                                       std::chrono::duration<double>(*job.seconds)))
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  user.tell(fmt::format("sent {} frames", sent.load()));
}

}  // namespace beadloop
