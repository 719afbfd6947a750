#include "kernels/backends.hpp"

#include <algorithm>
#include <chrono>

#include "core/error.hpp"
#include "cpu/cpu_backend.hpp"
#include "cuda/cuda_backend.hpp"

namespace beadloop {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

// No GPU returns a result sooner, so a CPU this fast spares the second that starting one takes.
constexpr Microseconds kGpuFloor{12};

/// The median time for a frame.
Microseconds time_backend(Backend& backend, const FramePool& pool, std::size_t beads) {
  constexpr int kTrials = 21;
  std::vector<Position> positions(beads);
  std::vector<Microseconds> times;
  for (int i = 0; i < kTrials; ++i) {
    const auto start = std::chrono::steady_clock::now();
    backend.track(pool[i % pool.size()], positions);
    times.emplace_back(std::chrono::steady_clock::now() - start);
  }
  backend.reset();
  std::ranges::sort(times);
  return times[kTrials / 2];
}

std::unique_ptr<Backend> attached(std::unique_ptr<Backend> backend, const FramePool& pool) {
  backend->attach(pool);
  return backend;
}

}  // namespace

BackendKind parse_backend(const std::string& name) {
  if (name == "auto") return BackendKind::automatic;
  if (name == "cpu") return BackendKind::cpu;
  if (name == "opencl") return BackendKind::opencl;
  if (name == "cuda") return BackendKind::cuda;
  throw InputError("unknown back end '{}'; choose auto, cpu, opencl or cuda", name);
}

std::unique_ptr<Backend> make_backend(const Calibration& calibration, const FramePool& pool,
                                      const BackendOptions& options) {
  const auto tables = std::make_shared<const kernels::Tables>(calibration, pool[0].format);
  if (options.kind == BackendKind::opencl) throw InputError("this build has no opencl back end");
  if (options.kind == BackendKind::cuda) return attached(kernels::make_cuda_backend(tables), pool);

  auto cpu = kernels::make_cpu_backend(tables, options);
  if (options.kind == BackendKind::cpu) return cpu;
  const Microseconds cpu_time = time_backend(*cpu, pool, calibration.beads.size());
  if (cpu_time < kGpuFloor || !kernels::cuda_device().available) return cpu;
  auto gpu = attached(kernels::make_cuda_backend(tables), pool);
  return time_backend(*gpu, pool, calibration.beads.size()) < cpu_time ? std::move(gpu) : std::move(cpu);
}

std::vector<Device> list_devices() {
  return {kernels::cpu_device(), kernels::cuda_device()};
}

}  // namespace beadloop
