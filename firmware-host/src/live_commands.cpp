// run, demo and devices.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "commands.hpp"
#include "console.hpp"
#include "core/error.hpp"
#include "host/rig.hpp"
#include "session.hpp"

namespace beadloop {
namespace {

/// Which simulated bead each tracked one is: a bead list may hold any of them, in any order.
std::vector<std::size_t> match_beads(const std::vector<Point>& tracked, const std::vector<Point>& anchors) {
  std::vector<std::size_t> matches;
  for (const Point& bead : tracked) {
    const auto distance2 = [&](const Point& a) {
      return std::pow(a.x_px - bead.x_px, 2) + std::pow(a.y_px - bead.y_px, 2);
    };
    matches.push_back(std::ranges::min_element(anchors, {}, distance2) - anchors.begin());
  }
  return matches;
}

std::string status_line(const LoopStatistics& loop, const Scorecard& score, double pixel_um) {
  const sim::Place error = score.error();
  std::string line = fmt::format(
      "latency us: median {:.1f}, 99% {:.1f}, 99.9% {:.1f} | dropped {} | valid {:.2f}% | error nm: x "
      "{:.2f}, y {:.2f}",
      loop.latency.quantile_us(0.5), loop.latency.quantile_us(0.99), loop.latency.quantile_us(0.999),
      loop.dropped.get(), 100 * score.valid_share(), 1e3 * pixel_um * error.x_px,
      1e3 * pixel_um * error.y_px);
  if (!std::isnan(error.z_um)) line += fmt::format(", z {:.2f}", 1e3 * error.z_um);
  if (loop.unsent_datagrams.get() > 0)
    line += fmt::format(" | unsent datagrams {}", loop.unsent_datagrams.get());
  return line;
}

std::string stages_line(const LoopStatistics& loop) {
  const auto us = [](const Histogram& times) {
    return fmt::format("{:.1f}, {:.1f}", times.quantile_us(0.5), times.quantile_us(0.999));
  };
  return fmt::format("stages us, median and 99.9%: waking {} | tracking {} | sending {}", us(loop.waking),
                     us(loop.tracking), us(loop.sending));
}

}  // namespace

void run_command(const Config& config, const RunOptions& options) {
  // A back end that is not there is reported before the slow set-up.
  check_backend(config.backend);
  const sim::Scene scene(config.simulator);
  const Calibration calibration =
      config.source.file().empty()
          ? calibrate_scene(scene, config.source.filters.load(), progress_of("calibrating"))
          : config.source.load(scene.format());
  const Footage footage(scene, progress_of("rendering frames"));
  Session session(config, footage, calibration);
  std::vector<std::string> addresses;
  addresses.reserve(config.consumers.size());
  for (const ConsumerSettings& consumer : config.consumers) addresses.push_back(consumer.to.address);
  say("tracking {} beads in simulated {} frames at {:g} Hz with {} on {}, sending to {}",
      calibration.beads.size(), scene.format().describe(), config.fps, describe(calibration.filters),
      session.backend().description(), fmt::join(addresses, ", "));

  const std::vector<std::size_t> matches = match_beads(calibration.beads, scene.anchors());
  std::vector<sim::Place> truth(matches.size());
  Scorecard score(scene);
  const LoopStatistics& loop = session.statistics();
  auto shown_at = std::chrono::steady_clock::now();
  std::uint64_t shown_frames = 0;
  session.run(options.seconds, [&] {
    session.tap().drain([&](std::uint64_t frame, std::span<const Position> positions) {
      for (std::size_t i = 0; i < truth.size(); ++i) truth[i] = footage.truth(frame)[matches[i]];
      score.add(positions, truth);
    });
    const auto now = std::chrono::steady_clock::now();
    const std::uint64_t frames = loop.tracked.get();
    // The rate counts from the first frame, not from the loop's set-up.
    if (frames == 0) shown_at = now;
    if (now - shown_at < std::chrono::seconds(1)) return;
    const double rate =
        static_cast<double>(frames - shown_frames) / std::chrono::duration<double>(now - shown_at).count();
    say("{:.0f} frames/s | {}", rate, status_line(loop, score, config.simulator.pixel_um));
    if (options.stages) say("{}", stages_line(loop));
    shown_at = now;
    shown_frames = frames;
  });
  if (loop.tracked.get() == 0) {
    say("no frame was captured");
    return;
  }
  say("captured {}, tracked {} | {}", loop.tracked.get() + loop.dropped.get(), loop.tracked.get(),
      status_line(loop, score, config.simulator.pixel_um));
  if (options.stages) say("{}", stages_line(loop));
}

void devices_command() {
  fmt::print("back ends\n");
  for (const Device& device : list_devices()) {
    fmt::print("  {:<10} {}{}\n", device.backend,
               device.available ? "" : "not available: ", device.description);
  }
  fmt::print("cameras\n  {:<10} always available\n", "simulator");
}

}  // namespace beadloop
