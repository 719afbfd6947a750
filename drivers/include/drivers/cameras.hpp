#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/camera.hpp"
#include "core/clock.hpp"
#include "core/movie.hpp"

namespace beadloop {

/// What is not given stays as the camera has it.
struct CameraSettings {
  std::string device;
  std::string pixel_format;
  std::optional<double> fps, exposure_us, gain;
  std::optional<int> left, top, width, height;
  std::string trigger;
  /// NAME=VALUE, or the name of a command.
  std::vector<std::string> features;
  std::optional<double> full_scale;

  static void declare(auto& s, auto&& visit) {
    visit({"device",
           "For genicam, an IP address or a name from `beadloop devices`; by default the first camera. For "
           "v4l2, the device file; by default /dev/video0. For a ring, its file"},
          s.device);
    visit(
        {"full_scale", 1, 1e30, "The value at which a pixel saturates, if that is not the top of its format"},
        s.full_scale);
    visit({"pixel_format", "The camera's name for the format, such as Mono8 or GREY"}, s.pixel_format);
    visit(kFpsSetting, s.fps);
    visit({"width", 1, kMostSidePx, "The width of the part of the sensor that is read, in px"}, s.width);
    visit({"height", 1, kMostSidePx, "The height of the part of the sensor that is read, in px"}, s.height);
    visit({"features", "Any other settings of the camera, each as NAME=VALUE or as the name of a command"},
          s.features);
    visit({"left", 0, kMostSidePx, "The first column that is read"}, s.left);
    visit({"top", 0, kMostSidePx, "The first row that is read"}, s.top);
    visit(kExposureSetting, s.exposure_us);
    visit({"gain", -1e6, 1e6, "The gain, in the camera's own unit"}, s.gain);
    visit({"trigger", "The input that starts each frame, such as Line1, or off"}, s.trigger);
  }
};

/// What a driver needs from the program. The functions may be called from any thread.
struct CameraHost {
  /// CLOCK_MONOTONIC. It must outlive the camera.
  Clock* clock = nullptr;
  /// For how long the loop may spin while it waits for a frame.
  std::int64_t spin_ns = 0;
  /// Tells the user that the camera was lost or found.
  std::function<void(const std::string&)> note = [](const std::string&) {};
  /// Called on the thread that receives the frames, as it starts.
  std::function<void()> on_receiver_start = [] {};
};

// Each throws InputError if the camera is not there or refuses a setting.

std::unique_ptr<Camera> open_genicam(const CameraSettings& settings, const CameraHost& host);
std::unique_ptr<Camera> open_ring(const CameraSettings& settings, const CameraHost& host);
std::unique_ptr<Camera> open_replay(std::unique_ptr<Movie> movie, double fps, bool repeat,
                                    const CameraHost& host);

/// Gives each frame of a movie in turn, but only as many as `allowed` says so far, which must outlive it.
std::unique_ptr<Camera> open_lockstep(std::unique_ptr<Movie> movie, double fps,
                                      const std::atomic<std::int64_t>& allowed, Clock& clock);

/// The socket buffer that a GigE Vision stream of such frames asks for.
int gige_socket_bytes(std::size_t frame_bytes);

struct FoundCamera {
  std::string driver;
  std::string device;
  std::string description;
};

/// Those on USB and, by a broadcast on every interface, those on the network.
std::vector<FoundCamera> find_genicam_cameras(bool search_network);

}  // namespace beadloop
