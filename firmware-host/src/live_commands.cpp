// run and demo.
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

/// How the positions are doing: against the truth, if the frames are simulated.
class Judge {
 public:
  Judge() = default;
  Judge(const sim::Scene& scene, const Footage& footage, const Calibration& calibration)
      : footage_(&footage),
        pixel_nm_(1e3 * scene.settings().pixel_um),
        matches_(match_beads(calibration.beads, scene.anchors())),
        truth_(matches_.size()),
        score_(scene) {}

  void add(std::uint64_t frame, std::span<const Position> positions) {
    seen_ += static_cast<double>(positions.size());
    valid_ += static_cast<double>(std::ranges::count_if(positions, &Position::valid));
    if (!score_) return;
    for (std::size_t i = 0; i < truth_.size(); ++i) truth_[i] = footage_->truth(frame)[matches_[i]];
    score_->add(positions, truth_);
  }

  [[nodiscard]] std::string verdict() const {
    std::string text = fmt::format("valid {:.2f}%", 100 * valid_ / std::max(seen_, 1.0));
    if (!score_) return text;
    const sim::Place error = score_->error();
    text += fmt::format(" | error nm: x {:.2f}, y {:.2f}", pixel_nm_ * error.x_px, pixel_nm_ * error.y_px);
    return std::isnan(error.z_um) ? text : text + fmt::format(", z {:.2f}", 1e3 * error.z_um);
  }

 private:
  const Footage* footage_ = nullptr;
  double pixel_nm_ = 0;
  std::vector<std::size_t> matches_;
  std::vector<sim::Place> truth_;
  std::optional<Scorecard> score_;
  double seen_ = 0;
  double valid_ = 0;
};

std::string status_line(const LoopStatistics& loop, const Judge& judge) {
  std::string line = fmt::format("latency us: median {:.1f}, 99% {:.1f}, 99.9% {:.1f} | dropped {}",
                                 loop.latency.quantile_us(0.5), loop.latency.quantile_us(0.99),
                                 loop.latency.quantile_us(0.999), loop.dropped.get());
  if (loop.broken.get() > 0) line += fmt::format(" | broken {}", loop.broken.get());
  line += " | " + judge.verdict();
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

void run_and_report(const Config& config, const RunOptions& options, Feed& feed,
                    const Calibration& calibration, Judge judge) {
  Session session(config, feed, calibration);
  std::vector<std::string> addresses;
  addresses.reserve(config.consumers.size());
  for (const ConsumerSettings& consumer : config.consumers) addresses.push_back(consumer.to.address);
  say("tracking {} beads in {} frames from {} with {} on {}, sending to {}", calibration.beads.size(),
      feed.camera().pool().layout().format.describe(), feed.camera().description(),
      describe(calibration.filters), session.backend().description(), fmt::join(addresses, ", "));

  const LoopStatistics& loop = session.statistics();
  auto shown_at = std::chrono::steady_clock::now();
  std::uint64_t shown_frames = 0;
  session.run(options.seconds, [&] {
    session.tap().drain(
        [&](std::uint64_t frame, std::span<const Position> positions) { judge.add(frame, positions); });
    const auto now = std::chrono::steady_clock::now();
    const std::uint64_t frames = loop.tracked.get();
    // The rate counts from the first frame, not from the loop's set-up.
    if (frames == 0) shown_at = now;
    if (now - shown_at < std::chrono::seconds(1)) return;
    const double rate =
        static_cast<double>(frames - shown_frames) / std::chrono::duration<double>(now - shown_at).count();
    say("{:.0f} frames/s | {}", rate, status_line(loop, judge));
    if (options.stages) say("{}", stages_line(loop));
    shown_at = now;
    shown_frames = frames;
  });
  if (loop.captured() == 0) {
    say("no frame was captured");
    return;
  }
  say("captured {}, tracked {} | {}", loop.captured(), loop.tracked.get(), status_line(loop, judge));
  if (options.stages) say("{}", stages_line(loop));
}

}  // namespace

void run_command(const Config& config, const RunOptions& options) {
  // A back end that is not there is reported before the slow set-up.
  check_backend(config.backend);
  if (config.driver != Driver::simulator) {
    if (config.pixel_um == 0) throw InputError("[camera] needs pixel_um, the size of a pixel in the sample");
    if (config.source.file().empty()) throw InputError("[tracking] needs a calibration, or beads and roi");
    Feed feed(config, nullptr);
    return run_and_report(config, options, feed, config.source.load(feed.camera().pool().layout().format),
                          {});
  }
  const sim::Scene scene(config.simulator);
  const Calibration calibration =
      config.source.file().empty()
          ? calibrate_scene(scene, config.source.filters.load(), progress_of("calibrating"))
          : config.source.load(scene.format());
  const Footage footage(scene, progress_of("rendering frames"));
  Feed feed(config, &footage);
  run_and_report(config, options, feed, calibration, {scene, footage, calibration});
}

}  // namespace beadloop
