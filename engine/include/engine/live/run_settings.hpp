#pragma once

#include <string>
#include <vector>

#include "drivers/cameras.hpp"
#include "engine/rig/axis.hpp"
#include "engine/sources.hpp"
#include "rt/publisher.hpp"
#include "rt/realtime.hpp"
#include "sim/instrument.hpp"

namespace beadloop {

inline constexpr const char* kDefaultAddress = "127.0.0.1:47800";
/// Of a recording that the user has not named.
inline constexpr const char* kRecordingName = "run";
inline constexpr Setting kSecondsSetting{"seconds", 0.001, 1e9, "Stop after this many seconds"};

/// The simulated instrument, as a device.
struct InstrumentDevice {
  sim::InstrumentSettings physics;
  std::string address = "127.0.0.1:47810";
  bool lockstep = false;
  std::string gcs;
  std::string zaber;
  std::string udp;

  static void declare(auto& s, auto&& visit) {
    visit({"address", "The loopback [HOST:]PORT at which the instrument takes commands"}, s.address);
    visit({"lockstep", "Make a frame only when told to step, and never drop one"}, s.lockstep);
    visit({"gcs",
           "A loopback [HOST:]PORT at which its piezo and magnet act as axes 1 and 2 of a PI controller"},
          s.gcs);
    visit(
        {"zaber",
         "A loopback [HOST:]PORT at which they act as Zaber devices 1 and 2, with 10,000 microsteps a unit"},
        s.zaber);
    visit({"udp", "A loopback [HOST:]PORT at which they act as a udp device"}, s.udp);
    for_each_setting(s.physics, visit);
  }
};

/// A simulated exposure takes some time, and lies within its frame.
inline Setting simulated_exposure(double fps) {
  return {kExposureSetting.name, 0.001, 1e6 / fps, kExposureSetting.meaning};
}

struct DataSettings {
  /// Empty if nothing may be written.
  std::string folder;
  bool record = false;
  bool pixels = false;
  std::string channels;
  std::vector<std::string> channels_from;
  bool resume = false;

  static void declare(auto& s, auto&& visit) {
    visit({"folder", "The folder for recordings, calibrations and the state. The run writes nowhere else"},
          s.folder);
    visit({"record", "Record from the start"}, s.record);
    visit({"pixels", "Keep the pixels around each bead in that recording"}, s.pixels);
    visit({"channels", "A [HOST:]PORT at which other programs can send the values of channels by UDP"},
          s.channels);
    visit({"channels_from", "The IP addresses that may send those values, if that port is not on loopback"},
          s.channels_from);
    visit({"resume", "Carry on from the state that was last saved in the data folder"}, s.resume);
  }
};

enum class Driver : std::uint8_t { simulator, genicam, v4l2, ring, replay, instrument };

/// A live run.
struct RunSettings {
  Driver driver = Driver::simulator;
  /// Of the simulator, the instrument or a replay.
  double fps = 1000;
  /// In the sample; 0 if it was not given.
  double pixel_um = 0;
  CameraSettings camera;
  MovieSource replay;
  bool repeat = false;
  sim::Settings simulator;
  InstrumentDevice instrument;
  /// If it is empty, the simulator's own beads are calibrated at the start.
  BeadSource source;
  /// Here 0 threads means as many as can be spared.
  BackendOptions backend;
  OutputSettings output;
  std::vector<ConsumerSettings> consumers{{{kDefaultAddress}}};
  std::vector<AxisSettings> axes;
  DataSettings data;
  RealtimeSettings realtime;
  /// As the user wrote them, for recordings to keep.
  std::string text;

  /// The rate at which the loop waits for frames by spinning on the clock, or 0.
  [[nodiscard]] double spinning_fps() const { return driver == Driver::simulator ? fps : 0; }
  [[nodiscard]] double sample_pixel_um() const { return is_simulated() ? simulator.pixel_um : pixel_um; }
  [[nodiscard]] bool is_simulated() const {
    return driver == Driver::simulator || driver == Driver::instrument;
  }
};

}  // namespace beadloop
