// devices, grab and serve.
#include <atomic>
#include <thread>

#include "commands.hpp"
#include "console.hpp"
#include "drivers/gige_server.hpp"
#include "drivers/tiff_writer.hpp"
#include "drivers/v4l2.hpp"
#include "feed.hpp"
#include "stopping.hpp"

namespace beadloop {
namespace {

/// The frames that a camera gives from now on, whichever are asked for.
class LiveMovie final : public Movie {
 public:
  LiveMovie(Feed& feed, std::int64_t frames) : feed_(&feed), frames_(frames) { feed.camera().start(); }

  [[nodiscard]] ImageFormat format() const override { return feed_->camera().pool().layout().format; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }
  [[nodiscard]] std::uint64_t missed() const { return last_ - first_ + 1 - frames_; }

  void read(std::int64_t index, const MutableImageView& into) override {
    constexpr int kPatienceS = 30;
    Camera& camera = feed_->camera();
    for (int tenths = 0; tenths < 10 * kPatienceS && !interrupted() && !camera.ended(); ++tenths) {
      const std::optional<Frame> frame = camera.newest(feed_->clock().now_ns() + kNsPerSecond / 10);
      if (!frame) continue;
      copy_pixels(frame->image, into);
      last_ = frame->number;
      if (index == 0) first_ = last_;
      if (camera.intact()) return;
    }
    throw std::runtime_error(fmt::format("{} gave only {} whole frames", camera.description(), index));
  }

 private:
  Feed* feed_;
  std::int64_t frames_;
  std::uint64_t first_ = 0;
  std::uint64_t last_ = 0;
};

}  // namespace

void devices_command(bool search_network) {
  fmt::print("back ends\n");
  for (const Device& device : list_devices()) {
    fmt::print("  {:<10} {}{}\n", device.backend,
               device.available ? "" : "not available: ", device.description);
  }
  fmt::print("cameras\n  {:<10} always available\n", "simulator");
  for (const std::vector<FoundCamera>& cameras :
       {find_genicam_cameras(search_network), find_v4l2_cameras()}) {
    for (const FoundCamera& camera : cameras)
      fmt::print("  {:<10} {}: {}\n", camera.driver, camera.device, camera.description);
  }
  if (!search_network) fmt::print("GigE Vision cameras are listed only with --network\n");
}

void grab_command(const GrabOptions& options) {
  const Config config = read_config(options.config);
  refuse_to_overwrite(options.out, config.replay.with_files({options.config, config.camera.device}));
  AtomicFile out(options.out);
  Feed feed(config);
  LiveMovie movie(feed, options.frames);
  write_tiff(out.temporary_path(), movie, progress_of("grabbing"));
  out.commit();
  say("wrote {} {} frame{} from {}, and missed {} between them", options.frames, movie.format().describe(),
      options.frames == 1 ? "" : "s", feed.camera().description(), movie.missed());
}

void serve_command(const ServeOptions& options) {
  constexpr int kIds = 65535;
  const sim::Scene scene(options.scene);
  const Footage footage(scene, progress_of("rendering frames"), options.frames);
  std::atomic<std::uint64_t> sent = 0;
  std::int64_t time_ns = 0;
  {
    const GigeServer server(
        {options.address, scene.format(), options.scene.bits, options.fps}, [&](std::int64_t period_ns) {
          const std::uint64_t frame = sent++;
          return GigeServer::Shot{footage.image(frame),
                                  static_cast<std::uint16_t>((options.first_id - 1 + frame) % kIds + 1),
                                  time_ns += period_ns, options.packet_loss};
        });
    say("serving {} different {} frames as a GigE Vision camera at {}", footage.pool().size(),
        scene.format().describe(), options.address);
    const auto start = std::chrono::steady_clock::now();
    while (!interrupted() && !(options.seconds && std::chrono::steady_clock::now() - start >
                                                      std::chrono::duration<double>(*options.seconds)))
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  say("sent {} frames", sent.load());
}

}  // namespace beadloop
