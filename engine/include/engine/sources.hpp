#pragma once

#include <string>
#include <vector>

#include "drivers/image_files.hpp"
#include "engine/front_end.hpp"
#include "kernels/backends.hpp"

namespace beadloop {

/// A file, folder or pattern, and what to take from it.
struct MovieSource {
  std::string path;
  MovieOptions options;

  /// Says what it is. Throws InputError, naming the file.
  [[nodiscard]] std::unique_ptr<StoredMovie> open(const FrontEnd& user) const;
  /// Adds its files to a job's other inputs.
  [[nodiscard]] std::vector<Path> with_files(std::vector<Path> inputs) const;
};

/// A chain as the user wrote it.
struct FilterSource {
  std::vector<std::string> specs;
  /// Where the files that it names count from.
  Path folder;

  /// Throws InputError for a bad spec or file.
  [[nodiscard]] FilterChain load(const FrontEnd& user) const;
  /// Adds those files to a job's other inputs.
  [[nodiscard]] std::vector<Path> with_files(std::vector<Path> inputs) const;
};

/// Beads that have no models yet. `roi_px` is on the sensor. Throws InputError if it is out of range.
Calibration bead_list(std::vector<Point> beads, int roi_px, const FilterChain& filters);

/// Throws InputError unless its beads and a region lie in such images.
void check_fit(const Calibration& calibration, const ImageFormat& images);

/// Which beads to track: a calibration, or a region size with or without a bead list.
struct BeadSource {
  std::string calibration;
  std::string beads;
  int roi_px = 0;
  FilterSource filters;

  [[nodiscard]] const std::string& file() const { return calibration.empty() ? beads : calibration; }
  [[nodiscard]] bool is_empty() const { return file().empty() && roi_px == 0; }
  /// Throws InputError, naming the file, if it is bad, if its beads do not fit the images, or if it was
  /// calibrated with other filters.
  [[nodiscard]] Calibration load(const ImageFormat& images, const FrontEnd& user) const;

  static void declare(auto& s, auto&& visit) {
    visit({"calibration", "A calibration file, for tracking x, y and z"}, s.calibration);
    visit({"beads", "A list of the beads' centres"}, s.beads);
    visit(kRoiSetting, s.roi_px);
    visit({"filters", "The filters that each frame goes through first, such as gaussian:2.0"},
          s.filters.specs);
  }
};

inline constexpr Setting kBackendSetting{
    "backend", "Where to compute: cpu, cuda or opencl. auto times the CPU and the GPU, and takes the faster"};
inline constexpr Setting kDeviceSetting{"device", "For opencl: a device's index, or part of its name"};
inline constexpr Setting kThreadsSetting{
    "threads", 0, INT32_MAX,
    "The most CPU threads, which does not change the results. With 0 a file takes all cores, and a live run "
    "those of realtime.cpus or else all but one"};

/// A back end as the user asks for it.
struct BackendChoice {
  std::string backend = "auto";
  int threads = 0;
  std::string device;
  std::string kernel_binary;

  /// Throws InputError for an unknown name.
  [[nodiscard]] BackendOptions options() const;

  static void declare(auto& s, auto&& visit) {
    visit(kBackendSetting, s.backend);
    visit(kThreadsSetting, s.threads);
    visit(kDeviceSetting, s.device);
    visit({"kernel_binary", "For opencl: load this build of what the kernel command wrote"}, s.kernel_binary);
  }
};

/// Gives a method its kind, as Method::choose() does. Throws InputError if its formula is bad.
void finish_method(Method& method, const std::string& name);

/// How positions become physical.
struct OutputSettings {
  double axial_scale = 1;
  std::vector<std::uint32_t> references;
  std::vector<double> zero_um;

  /// Throws InputError if it names a bead that is not there.
  void apply_to(RunSetup& setup) const;

  static void declare(auto& s, auto&& visit) {
    visit(Setting("axial_scale", -10, 10,
                  "Multiplies z to correct for refraction: about 0.88 for an oil objective")
              .but_not_zero(),
          s.axial_scale);
    visit({"references", 0, kLastBeadId, "The reference beads, whose drift is subtracted from the others"},
          s.references);
    visit({"zero_um", -kMaxHeightUm, kMaxHeightUm, "For each bead, the height that reads as 0"}, s.zero_um);
  }
};

}  // namespace beadloop
