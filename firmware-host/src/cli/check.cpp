// Tries a configuration on this host, and says what to change.
#include <fmt/ranges.h>

#include <future>

#include "cli/commands.hpp"
#include "drained_port.hpp"
#include "engine/live/session.hpp"
#include "host/inspection.hpp"
#include "stopping.hpp"

namespace beadloop {
namespace {

// Fewer untracked frames or invalid positions than these are part of any run.
constexpr double kTolerableUntrackedShare = 0.001;
constexpr double kLeastValidShare = 0.5;

class CheckReport {
 public:
  void add(const Observation& seen) {
    line(seen.advice.empty() ? "ok" : "change", seen);
    if (!seen.advice.empty()) ++changes_;
  }

  /// Runs a step that the rest depends on. If it throws, the report ends with that.
  decltype(auto) needing(const char* topic, const auto& step) {
    try {
      return step();
    } catch (const std::exception& error) {
      line("fails", {topic, error.what()});
      throw;
    }
  }

  void finish() const {
    fmt::print("{}\n", changes_ == 0 ? "nothing to change" : fmt::format("{} to change", changes_));
  }

 private:
  static void line(const char* verdict, const Observation& seen) {
    fmt::print("{:<7} {:<15} {}{}{}\n", verdict, seen.topic, seen.found, seen.advice.empty() ? "" : ": ",
               seen.advice);
    std::fflush(stdout);
  }

  int changes_ = 0;
};

Observation granted(const char* topic, bool asked, const std::optional<Refusal>& refusal) {
  if (!asked) return {topic, "turned off in the configuration"};
  return refusal ? Observation{topic, "running without " + refusal->what, refusal->remedy}
                 : Observation{topic, "granted"};
}

void check_permissions(const RunSettings& config, const Realtime& realtime, CheckReport& report) {
  // On a thread of its own, so that this one stays as it is.
  const auto priority =
      std::async(std::launch::async, [&] { return realtime.take_priority(config.spinning_fps()); }).get();
  report.add(granted("priority", config.realtime.priority > 0, priority));
  report.add(granted("locked memory", config.realtime.lock_memory, realtime.lock_memory()));
}

Observation gpu_mode() {
  const std::vector<Device> devices = list_devices();
  const Device& cuda = *std::ranges::find(devices, "cuda", &Device::backend);
  if (!cuda.available) return {"GPU", "CUDA is not available, because " + cuda.description};
  return {"GPU",
          cuda.description + "; " + (cuda.caveat.empty() ? "it can keep a kernel waiting" : cuda.caveat)};
}

Observation described_camera(Feed& feed) {
  const double exposure_us = 1e6 * feed.exposure_s();
  return {"camera", fmt::format("{}, {} frames, {}", feed.camera().description(), feed.format().describe(),
                                exposure_us > 0 ? fmt::format("exposed for {:g} us", exposure_us)
                                                : "exposure unknown, so `force` takes it to fill the frame")};
}

Observation frames_seen(const LoopStatistics& loop, double seconds) {
  if (loop.captured() == 0) throw std::runtime_error("no whole frame came; check the trigger and the cable");
  const auto many = [&](std::uint64_t count) {
    return static_cast<double>(count) > kTolerableUntrackedShare * static_cast<double>(loop.captured());
  };
  std::vector<const char*> advice;
  if (many(loop.broken.get())) advice.push_back("check the cable, the packet size and the socket buffers");
  if (many(loop.dropped.get())) advice.push_back("lower the rate, or keep other work off the loop's cores");
  return {"frames",
          fmt::format("{:.1f} a second; of {}, {} dropped and {} broken",
                      static_cast<double>(loop.captured()) / seconds, loop.captured(), loop.dropped.get(),
                      loop.broken.get()),
          fmt::format("{}", fmt::join(advice, "; "))};
}

Observation latency_seen(const LoopStatistics& loop, double seconds) {
  const auto us = [&](double share) { return loop.latency.quantile_us(share); };
  const double period_us = 1e6 * seconds / static_cast<double>(loop.captured());
  const char* advice = "";
  if (us(0.999) > period_us)
    advice = "some frames take longer than a period; isolate cores for realtime.cpus";
  if (us(0.5) > period_us)
    advice = "most frames take longer than a period; track fewer beads or smaller regions";
  return {"latency", fmt::format("median {:.1f} us, 99% {:.1f}, 99.9% {:.1f}", us(0.5), us(0.99), us(0.999)),
          advice};
}

void try_the_loop(const RunSettings& config, Feed& feed, double seconds, CheckReport& report) {
  const auto session = report.needing("tracking", [&] {
    return std::make_unique<Session>(
        config, feed, RunState::of(first_setup(config, feed, console()), config.consumers), console());
  });
  double positions = 0;
  double valid = 0;
  report.needing("tracking", [&] {
    session->run(seconds, [&](const Message& frame, const RunSetup&) {
      positions += static_cast<double>(frame.positions.size());
      valid += static_cast<double>(std::ranges::count_if(frame.positions, &Position::valid));
    });
  });
  if (interrupted()) throw std::runtime_error("interrupted while measuring");
  report.add(report.needing("frames", [&] { return frames_seen(session->statistics(), seconds); }));
  const auto state = session->state();
  std::string advice = state->fault;
  if (valid < kLeastValidShare * positions) advice = "check the focus, the light and the calibration";
  if (positions == 0) advice = "name beads in [tracking], or the latency is only that of an empty loop";
  report.add({"tracking",
              fmt::format("{} beads on {}, {:.1f}% valid", state->setup.beads.size(), state->backend,
                          100 * valid / std::max(positions, 1.0)),
              advice});
  report.add(latency_seen(session->statistics(), seconds));
}

/// Throws, after its report, if the run could not work.
void check_run(const std::string& file, double seconds) {
  CheckReport report;
  const Inspection host;
  report.add({"beadloop", BEADLOOP_VERSION});
  report.add(host.system());
  RunSettings config = report.needing("configuration", [&] { return read_config(file).run; });
  // A camera can be checked before there is anything to track.
  if (!config.is_simulated() && config.source.is_empty()) config.source.roi_px = kMinRoiPx;
  // No controller may act on a trial.
  const DrainedPort port;
  config.consumers = {{{port.address()}}};

  const Realtime realtime = report.needing("cores", [&] { return Realtime(config.realtime); });
  for (const Observation& clock : host.clocks(realtime.cpus())) report.add(clock);
  report.add(gpu_mode());
  report.needing("back end", [&] { check_backend(config.backend); });
  const auto feed = report.needing("camera", [&] { return std::make_unique<Feed>(config, console()); });
  report.add(described_camera(*feed));
  const std::size_t frame_bytes = feed->format().row_bytes() * feed->format().height;
  report.add(host.socket_buffers(config.driver == Driver::genicam ? gige_socket_bytes(frame_bytes) : 0));
  try_the_loop(config, *feed, seconds, report);
  check_permissions(config, realtime, report);
  report.finish();
}

}  // namespace

void add_check(CLI::App& root) {
  struct Options {
    std::string config;
    double seconds = 10;
  };
  const auto [app, o] = add_command<Options>(
      root, {"check", "Try a configuration on this host, and say what to change", "rig.toml --seconds 30"},
      [](const Options& options) { check_run(options.config, options.seconds); });
  app->add_option("config", o->config, "The configuration, a TOML file")->required();
  add_setting(app, kSecondsSetting.meaning_here("Length of the trial run"), o->seconds);
}

}  // namespace beadloop
