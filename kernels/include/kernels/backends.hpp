#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/backend.hpp"
#include "core/setup.hpp"

namespace beadloop {

enum class BackendKind : std::uint8_t { automatic, cpu, opencl, cuda };

/// Throws InputError, listing the names, if `name` is not one.
BackendKind parse_backend(const std::string& name);

struct BackendOptions {
  BackendKind kind = BackendKind::automatic;
  /// The most CPU threads to use, the caller's included; 0 for every core.
  int threads = 0;
  /// Called with 1, 2, ... on each further CPU thread as it starts, to give it a core. `threads` may then
  /// exceed the cores that the caller runs on.
  std::function<void(int)> on_worker_start;
  /// The SCHED_FIFO priority that those threads have while they work, if it is permitted; 0 for none.
  int worker_priority = 0;
  Method method;
  /// An OpenCL device's index, or part of its name. Empty for the first.
  std::string device;
  /// A build of opencl_source() to load, for a device that cannot compile.
  std::string kernel_binary;
  /// Whether frames come at a camera's pace, so that it pays to keep a GPU waiting for them, and one that
  /// does not answer is soon given up.
  bool live = false;
  /// How long a GPU then waits for the next frame. It outlasts the frame period of any likely camera.
  std::chrono::nanoseconds gpu_idle = std::chrono::milliseconds(1200);
  /// The age at which the kernel that waits there is replaced. By default only a GPU with a time limit has
  /// one.
  std::optional<std::chrono::nanoseconds> gpu_lease;
  /// For benchmarks: CUDA copies the pool to the GPU once, and does not look at it again.
  bool frames_on_gpu = false;
  /// For benchmarks: CUDA tracks on only so many multiprocessors of its first GPU; 0 for all.
  int multiprocessors = 0;
  /// The CUDA devices to share the beads among; one may be named twice. Empty for as many as help.
  std::vector<int> gpus;
  /// The one frame of the pool that the automatic choice may time on, if the others do not hold the beads.
  std::optional<ImageView> sample;
};

/// Throws InputError if the back end that was named is not there, or does not take these options.
void check_backend(const BackendOptions& options);

/// A back end for the frames of `pool`, attached to it. The automatic choice times each one that is there
/// on those frames, so they should hold the beads already. Throws InputError if the beads do not fit the
/// frames, or if the back end that was named is not there.
std::unique_ptr<Backend> make_backend(const Calibration& calibration, const FramePool& pool,
                                      const BackendOptions& options);

/// The same for the beads of a set-up, by its method. There may be none, and those without a model get x and
/// y.
std::unique_ptr<Backend> make_tracker(const RunSetup& setup, const FramePool& pool,
                                      const BackendOptions& options);

/// Gives a pool as make_backend() wants it, which must stay until the tracker has been attached to another.
using PoolFn = std::function<const FramePool&()>;

/// For a later set-up of the run that `earlier` tracks. Only beads that are new, or that have another model
/// or region size, are set up; the others are shared with `earlier`, which may go on running meanwhile. The
/// result must continue_from() that one before anything else, and `earlier` may not be used after that.
/// The pool is asked for only if many beads are new.
std::unique_ptr<Backend> make_next_tracker(const Backend& earlier, const RunSetup& setup, const PoolFn& pool,
                                           const BackendOptions& options);

/// The OpenCL kernel for such a job as one self-contained text, for an offline compiler.
std::string opencl_source(int roi_px, PixelType pixels, bool calibrated, bool filtered, const Method& method,
                          bool angles = false);

/// Throws InputError, with the position and the cause, if the method's formula is bad.
void check_formula(const Method& method);

struct Device {
  std::string backend;
  bool available = false;
  /// What it is or, if it is not available, why.
  std::string description;
  /// What about its mode costs latency, if anything does.
  std::string caveat;
};

std::vector<Device> list_devices();

}  // namespace beadloop
