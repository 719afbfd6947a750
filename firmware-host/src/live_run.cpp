#include "live_run.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "console.hpp"
#include "core/nearby.hpp"
#include "engine/scorecard.hpp"
#include "http/routes.hpp"
#include "stopping.hpp"

namespace beadloop {
namespace {

/// Which simulated bead each tracked one is: a bead list may hold any of them, in any order.
std::vector<std::size_t> match_beads(const std::vector<TrackedBead>& tracked, const sim::Scene& scene) {
  Nearby anchors(1.5 * scene.settings().roi);
  for (std::uint32_t i = 0; i < scene.anchors().size(); ++i) anchors.add(scene.anchors()[i], i);
  std::vector<std::size_t> matches;
  matches.reserve(tracked.size());
  for (const TrackedBead& bead : tracked) matches.push_back(anchors.nearest(bead.home).value_or(0));
  return matches;
}

/// How the positions are doing: against the truth, if the frames are simulated.
class Judge {
 public:
  explicit Judge(const Feed& feed) : feed_(&feed) {
    if (feed.footage() != nullptr) score_.emplace(*feed.scene(), feed.footage()->pool().size());
  }

  void add(const Message& frame, const RunSetup& setup) {
    seen_ += static_cast<double>(frame.positions.size());
    valid_ += static_cast<double>(std::ranges::count_if(frame.positions, &Position::valid));
    if (!score_) return;
    if (std::exchange(generation_, setup.generation) != setup.generation)
      matches_ = match_beads(setup.beads, *feed_->scene());
    const std::vector<sim::Place>& truth = feed_->footage()->truth(frame.report.frame);
    for (std::size_t i = 0; i < frame.positions.size(); ++i)
      score_->add(matches_[i], frame.positions[i], truth[matches_[i]]);
  }

  [[nodiscard]] std::string verdict() const {
    const double valid_share = score_ ? score_->valid_share() : valid_ / std::max(seen_, 1.0);
    std::string text = fmt::format("valid {:.2f}%", 100 * valid_share);
    if (!score_) return text;
    if (score_->false_valid() > 0) return text + fmt::format(" | valid but absent {}", score_->false_valid());
    const sim::Place error = score_->scatter();
    if (std::isnan(error.x_px)) return text;
    const double pixel_nm = 1e3 * feed_->scene()->settings().pixel_um;
    text += fmt::format(" | error nm: x {:.2f}, y {:.2f}", pixel_nm * error.x_px, pixel_nm * error.y_px);
    return std::isnan(error.z_um) ? text : text + fmt::format(", z {:.2f}", 1e3 * error.z_um);
  }

 private:
  const Feed* feed_;
  std::uint32_t generation_ = 0;
  std::vector<std::size_t> matches_;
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

std::string recording_line(const Recorder& recorder) {
  const Recorder::Status status = recorder.status();
  std::string line = fmt::format("recorded {} frames in {}", status.frames, recorder.path().string());
  if (status.missed > 0) line += fmt::format(", and not {} more", status.missed);
  return status.trouble.empty() ? line : fmt::format("{}: {}", line, status.trouble);
}

void announce(const RunState& state, const std::string& camera) {
  std::vector<std::string> addresses;
  addresses.reserve(state.outlets.size());
  for (const std::shared_ptr<Outlet>& outlet : state.outlets)
    addresses.push_back(outlet->settings.to.address);
  say("tracking {} beads in {} frames from {} with {} on {}, sending to {}", state.setup.beads.size(),
      state.setup.format.describe(), camera, describe(state.setup.calibration->filters), state.backend,
      fmt::join(addresses, ", "));
}

void run_and_report(Experiment& experiment, const RunOptions& options, Traces* traces) {
  const Session& session = experiment.session();
  Judge judge(experiment.feed());
  const LoopStatistics& loop = session.statistics();
  auto shown_at = std::chrono::steady_clock::now();
  std::uint64_t shown_frames = 0;
  Path recording;
  experiment.run(
      options.seconds,
      [&](const Message& frame, const RunSetup& setup) {
        judge.add(frame, setup);
        if (traces == nullptr) return;
        traces->history.add(frame, setup);
        traces->timeline.add(frame, setup);
      },
      [&] {
        const std::shared_ptr<Recorder> recorder = session.state()->recorder;
        if (traces != nullptr && recorder && std::exchange(recording, recorder->path()) != recorder->path())
          traces->timeline.restart();
        const auto now = std::chrono::steady_clock::now();
        const std::uint64_t frames = loop.tracked.get();
        // The rate counts from the first frame, not from the loop's set-up.
        if (frames == 0) shown_at = now;
        if (now - shown_at < std::chrono::seconds(1)) return;
        const double rate = static_cast<double>(frames - shown_frames) /
                            std::chrono::duration<double>(now - shown_at).count();
        say("{:.0f} frames/s | {}{}", rate, status_line(loop, judge),
            recorder ? " | " + recording_line(*recorder) : "");
        if (options.stages) say("{}", stages_line(loop));
        shown_at = now;
        shown_frames = frames;
      });
  set_exit_deadline();
  if (const std::string fault = session.state()->fault; !fault.empty()) say("warning: {}", fault);
  if (loop.captured() == 0) return say("no frame was captured");
  say("captured {}, tracked {} | {}", loop.captured(), loop.tracked.get(), status_line(loop, judge));
  if (options.stages) say("{}", stages_line(loop));
}

}  // namespace

void run_live(const Config& config, const RunOptions& options) {
  Experiment experiment(config.run, console());
  never_wait_for_the_console();
  announce(*experiment.session().state(), experiment.session().camera());
  {
    const auto traces = config.control ? std::make_unique<Traces>(experiment.channels()) : nullptr;
    std::optional<HttpServer> server;
    if (config.control)
      say("control is at http://{}/\nopen that in a browser for the live page",
          server.emplace(*config.control, routes_for(experiment, *traces)).address());
    run_and_report(experiment, options, traces.get());
  }
  const std::shared_ptr<Recorder> recorder = experiment.session().state()->recorder;
  if (!recorder) return;
  if (recorder->status().failed) throw std::runtime_error(recording_line(*recorder));
  say("{}", recording_line(*recorder));
}

}  // namespace beadloop
