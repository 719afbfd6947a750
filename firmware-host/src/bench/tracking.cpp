#include <algorithm>
#include <cmath>

#include "bench/bench.hpp"
#include "bench/table.hpp"
#include "console.hpp"
#include "drained_port.hpp"
#include "engine/live/session.hpp"
#include "engine/output.hpp"
#include "engine/scene_calibration.hpp"
#include "stopping.hpp"

namespace beadloop {
namespace {

using Seconds = std::chrono::duration<double>;

struct Case {
  BackendOptions backend;
  int beads;
  /// With a rate the whole loop is timed at a camera's pace; without, the back end runs flat out.
  std::optional<double> fps;
};

struct Measurement {
  std::string backend;
  double beads_per_s = kUnknown;
  double median_us = kUnknown;
  double p99_us = kUnknown;
  double p999_us = kUnknown;
  std::uint64_t dropped = 0;
  double from_cpu_px = kUnknown;
  double sending_us = kUnknown;
  /// Shares of the frames, and the times that they stayed within.
  std::vector<std::pair<double, double>> distribution;

  void set_times(const Histogram& times) {
    median_us = times.quantile_us(0.5);
    p99_us = times.quantile_us(0.99);
    p999_us = times.quantile_us(0.999);
    for (int step = 1; step <= 50; ++step) {
      const double share = 1 - std::pow(10, -0.1 * step);
      distribution.emplace_back(share, times.quantile_us(share));
    }
  }
};

/// What all cases with one number of beads share.
struct Workload {
  Workload(int beads, const BenchOptions& options)
      : scene(settings_for(beads, options)),
        calibration((options.corrected ? calibrate_corrected : calibrate_scene)(
            scene, options.filters.load(console()), progress_of("calibrating"))) {}

  static sim::Settings settings_for(int beads, const BenchOptions& options) {
    sim::Settings settings{.beads = beads, .roi = options.roi_px};
    if (!options.round) settings = sim::real_looking(settings);
    settings.marker_um = options.marker_um;
    if (options.turning) {
      // Two degrees a frame, and about as much again of thermal motion.
      settings.turns_per_frame = 1.0 / 180;
      settings.wander_rad = 0.05;
    }
    if (options.corrected) {
      settings.gain_noise = 0.03;
      settings.dark_pattern_e = 100;
    }
    return settings;
  }

  sim::Scene scene;
  Calibration calibration;
  Footage footage{scene, progress_of("rendering frames")};
};

/// The largest difference in x or y from the CPU's answers, over the footage.
double distance_from_cpu(Backend& backend, const Method& method, const Workload& work) {
  const auto cpu =
      make_backend(work.calibration, work.footage.pool(), {.kind = BackendKind::cpu, .method = method});
  std::vector<Position> ours(work.calibration.beads.size());
  std::vector<Position> theirs(ours.size());
  backend.reset();
  double largest = 0;
  for (int frame = 0; frame < work.footage.pool().size(); ++frame) {
    backend.track(work.footage.image(frame), ours);
    cpu->track(work.footage.image(frame), theirs);
    for (std::size_t i = 0; i < ours.size(); ++i) {
      if (ours[i].valid() != theirs[i].valid()) return std::numeric_limits<double>::infinity();
      if (!ours[i].valid()) continue;
      largest = std::max(
          {largest, std::abs(ours[i].x_px - theirs[i].x_px), std::abs(ours[i].y_px - theirs[i].y_px)});
    }
  }
  return largest;
}

Measurement flat_out(const Case& test, const Workload& work, double seconds, Scorecard& score) {
  const auto backend = make_backend(work.calibration, work.footage.pool(), test.backend);
  std::vector<Position> positions(test.beads);
  // The first frame is a search, which a run pays for once.
  backend->track(work.footage.image(0), positions);
  const auto times = std::make_unique<Histogram>();
  Seconds busy{};
  int frames = 0;
  while (busy.count() < seconds && !interrupted()) {
    const auto start = std::chrono::steady_clock::now();
    backend->track(work.footage.image(++frames), positions);
    const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;
    times->add(took.count());
    busy += took;
    if (frames < work.footage.pool().size()) score.add(positions, work.footage.truth(frames));
  }
  Measurement result{backend->description(), 1.0 * frames * test.beads / busy.count()};
  result.set_times(*times);
  if (test.backend.kind != BackendKind::cpu)
    result.from_cpu_px = distance_from_cpu(*backend, test.backend.method, work);
  return result;
}

Measurement paced(const Case& test, double fps, const Workload& work, double seconds, Scorecard& score) {
  const DrainedPort consumer;
  RunSettings config;
  config.fps = fps;
  config.simulator = work.scene.settings();
  config.backend = test.backend;
  config.consumers[0].to.address = consumer.address();
  Feed feed(config, console(), &work.footage);
  RunSetup setup = RunSetup::of(work.calibration, work.scene.format(), config.simulator.pixel_um);
  setup.method = test.backend.method;
  Session session(config, feed, RunState::of(setup, config.consumers), console());
  session.run(seconds, [&](const Message& frame, const RunSetup&) {
    score.add(frame.positions, work.footage.truth(frame.report.frame));
  });
  const LoopStatistics& loop = session.statistics();
  Measurement result{session.state()->backend,
                     static_cast<double>(loop.tracked.get()) * test.beads / seconds};
  result.set_times(loop.latency);
  result.dropped = loop.dropped.get();
  result.sending_us = loop.sending.quantile_us(0.5);
  return result;
}

std::vector<BackendKind> kinds_for(const BenchOptions& options) {
  std::vector<BackendKind> kinds{parse_backend(options.backend.value_or("cpu"))};
  const auto is_cuda = [](const Device& device) { return device.backend == "cuda" && device.available; };
  if (!options.backend && std::ranges::any_of(list_devices(), is_cuda)) kinds.push_back(BackendKind::cuda);
  return kinds;
}

std::vector<Case> cases_for(const BenchOptions& options) {
  BackendOptions backend{.threads = options.threads.value_or(0),
                         .method = options.method.load(),
                         .device = options.device,
                         .live = !options.on_gpu,
                         .frames_on_gpu = options.on_gpu,
                         .multiprocessors = options.multiprocessors};
  std::vector<Case> cases;
  for (const BackendKind kind : kinds_for(options)) {
    backend.kind = kind;
    if (options.beads || options.fps) {
      cases.push_back({backend, options.beads.value_or(100), options.fps});
      continue;
    }
    if (kind == BackendKind::cpu && !options.threads) {
      cases.push_back({backend, 100, {}});
      cases.back().backend.threads = 1;
    }
    cases.push_back({backend, kind == BackendKind::cpu ? 1000 : 4000, {}});
    cases.push_back({backend, 1, 10'000});
    cases.push_back({backend, 100, 2000});
    cases.push_back({backend, 1000, 200});
  }
  std::ranges::sort(cases, {}, [](const Case& c) { return std::tie(c.beads, c.backend.kind, c.fps); });
  return cases;
}

}  // namespace

void run_benchmarks(const BenchOptions& options) {
  if (options.image) return bench_filters(options, kinds_for(options));
  const std::vector<Case> cases = cases_for(options);
  std::optional<Output> distribution;
  if (!options.distribution.empty())
    distribution.emplace(options.distribution, FileKind::distribution)
        .write("backend,beads,fps,share,within_us\n");
  print_row(options.csv, {"backend"},
            {"beads", "fps", "beads_per_s", "median_us", "p99_us", "p999_us", "dropped", "valid_share",
             "error_ratio", "from_cpu_px", "sending_us", "false_valid"});

  std::unique_ptr<Workload> work;
  for (const Case& test : cases) {
    if (!work || work->scene.settings().beads != test.beads) {
      work.reset();
      work = std::make_unique<Workload>(test.beads, options);
    }
    Scorecard score(work->scene, work->footage.pool().size());
    const Measurement m = test.fps ? paced(test, *test.fps, *work, options.seconds, score)
                                   : flat_out(test, *work, options.seconds, score);
    if (interrupted()) throw std::runtime_error("interrupted while measuring");
    const sim::Place ratio = score.scatter_over_bound();
    print_row(options.csv, {m.backend},
              {fixed(test.beads, 0), fixed(test.fps.value_or(kUnknown), 0), fixed(m.beads_per_s, 0),
               fixed(m.median_us, 1), fixed(m.p99_us, 1), fixed(m.p999_us, 1), std::to_string(m.dropped),
               fixed(score.valid_share(), 4), fixed(std::max({ratio.x_px, ratio.y_px, ratio.z_um}), 2),
               fixed(m.from_cpu_px, 6), fixed(m.sending_us, 1), std::to_string(score.false_valid())});
    if (!distribution) continue;
    for (const auto& [share, us] : m.distribution)
      distribution->print("\"{}\",{},{},{:.7f},{:.1f}\n", m.backend, test.beads, test.fps.value_or(kUnknown),
                          share, us);
  }
  if (distribution) distribution->commit();
  // A program that reads CSV expects one table.
  if (options.beads || options.fps || options.csv) return;
  fmt::print("\n");
  bench_filters(options, kinds_for(options));
}

}  // namespace beadloop
