#pragma once

#include <string>
#include <vector>

#include "beadloop_datagram.h"
#include "core/calibration.hpp"
#include "core/files.hpp"
#include "drivers/cameras.hpp"
#include "drivers/image_files.hpp"
#include "kernels/backends.hpp"
#include "rt/realtime.hpp"
#include "rt/udp.hpp"
#include "sim/settings.hpp"

namespace beadloop {

inline constexpr const char* kDefaultAddress = "127.0.0.1:47800";
/// The highest number of a channel or a position.
inline constexpr int kMostPlanes = 1'000'000;

/// A file, folder or pattern, and what to take from it.
struct MovieSource {
  std::string path;
  MovieOptions options;

  /// Prints its warnings. Throws InputError, naming the file.
  [[nodiscard]] std::unique_ptr<Movie> open() const;
  /// Adds its files to a command's other inputs.
  [[nodiscard]] std::vector<Path> with_files(std::vector<Path> inputs) const;
};

/// A chain as the user wrote it.
struct FilterSource {
  std::vector<std::string> specs;
  /// Where the files that it names count from.
  Path folder;

  /// Throws InputError for a bad spec or file.
  [[nodiscard]] FilterChain load() const;
  /// Adds those files to a command's other inputs.
  [[nodiscard]] std::vector<Path> with_files(std::vector<Path> inputs) const;
};

/// Which beads to track: a calibration, or a bead list and a region size.
struct BeadSource {
  std::string calibration;
  std::string beads;
  int roi_px = 0;
  FilterSource filters;

  [[nodiscard]] const std::string& file() const { return calibration.empty() ? beads : calibration; }
  /// Throws InputError, naming the file, if it is bad, if its beads do not fit the images, or if it was
  /// calibrated with other filters.
  [[nodiscard]] Calibration load(const ImageFormat& images) const;
};

/// A method by name, with its settings from a configuration's [method]. Either may be empty.
struct MethodSource {
  std::string name;
  std::string config;

  /// Throws InputError, naming the file and the key.
  [[nodiscard]] Method load() const;
};

struct ConsumerSettings {
  UdpAddress to{kDefaultAddress};
  int max_bytes = BEADLOOP_MAX_DATAGRAM_BYTES;
};

enum class Driver : std::uint8_t { simulator, genicam, v4l2, ring, replay };

/// A live run.
struct Config {
  Driver driver = Driver::simulator;
  /// Of the simulator or a replay.
  double fps = 1000;
  /// In the sample; 0 if it was not given.
  double pixel_um = 0;
  CameraSettings camera;
  MovieSource replay;
  bool repeat = false;
  sim::Settings simulator;
  /// With no file, the simulator's own beads are calibrated at the start.
  BeadSource source;
  /// Here 0 threads means as many as can be spared.
  BackendOptions backend;
  std::vector<ConsumerSettings> consumers{{}};
  RealtimeSettings realtime;
};

/// Reads a TOML file; the paths in it count from its folder. Throws InputError, naming the file and the key.
Config read_config(const Path& path);

}  // namespace beadloop
