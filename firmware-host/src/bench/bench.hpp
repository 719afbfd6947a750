#pragma once

#include "host/config.hpp"

namespace beadloop {

struct BenchOptions {
  /// Without one it is the CPU, and CUDA if that is there.
  std::optional<std::string> backend;
  std::string device;
  MethodSource method;
  std::optional<int> threads;
  std::optional<int> beads;
  std::optional<double> fps;
  int roi_px = 64;
  double seconds = 2;
  bool csv = false;
  bool on_gpu = false;
  int multiprocessors = 0;
  std::string distribution;
  FilterSource filters;
  bool corrected = false;
  bool round = false;
  bool turning = false;
  double marker_um = 0;
  /// With a width and height, only the filters are timed.
  std::optional<std::pair<int, int>> image;

  static void declare(auto& s, auto&& visit) {
    visit(kBackendSetting, s.backend);
    visit(kDeviceSetting, s.device);
    visit(kThreadsSetting, s.threads);
    visit({"beads", 1, kMaxBeads, "Measure just this number of beads"}, s.beads);
    visit(kFpsSetting.meaning_here("Measure just the loop's latency at this rate"), s.fps);
    visit(kRoiSetting, s.roi_px);
    visit(kSecondsSetting.meaning_here("Length of each measurement"), s.seconds);
    visit({"csv", "Print CSV"}, s.csv);
    visit({"on_gpu", "For cuda: keep the frames in the GPU's memory"}, s.on_gpu);
    visit({"multiprocessors", 1, 4096, "For cuda: use only so many, to stand in for a smaller GPU"},
          s.multiprocessors);
    visit({"distribution", "CSV file to write quantiles of the times to"}, s.distribution);
    visit({"corrected", "Give the sensor a fixed pattern, and correct it"}, s.corrected);
    visit({"turning", "Let the beads turn, and fit their angles"}, s.turning);
    visit({"marker_um", 0, 5, "Give each bead a marker of this radius"}, s.marker_um);
  }
};

void run_benchmarks(const BenchOptions& options);
void bench_filters(const BenchOptions& options, const std::vector<BackendKind>& kinds);

}  // namespace beadloop
