#include "kernels/backends.hpp"

#include <algorithm>
#include <chrono>

#include "backends/cpu/cpu_backend.hpp"
#include "backends/cuda/cuda_backend.hpp"
#include "backends/opencl/opencl_backend.hpp"
#include "core/error.hpp"
#include "kernels/filterer.hpp"

namespace beadloop {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

// No GPU returns a result sooner, so a CPU this fast spares the second that starting one takes.
constexpr Microseconds kGpuFloor{12};
// OpenCL's round trip is longer still, and merely listing its devices loads a compiler.
constexpr std::size_t kOpenClFloorPixels = 65'536;

/// The median time for a frame.
Microseconds time_backend(Backend& backend, const FramePool& pool, const BackendOptions& options,
                          std::size_t beads) {
  constexpr int kMostTrials = 21;
  const auto enough = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  std::vector<Position> positions(beads);
  std::vector<Microseconds> times;
  for (int i = 0; i < 3 || (i < kMostTrials && std::chrono::steady_clock::now() < enough); ++i) {
    const auto start = std::chrono::steady_clock::now();
    backend.track(options.sample.value_or(pool[i % pool.size()]), positions);
    times.emplace_back(std::chrono::steady_clock::now() - start);
  }
  backend.reset();
  std::ranges::sort(times);
  return times[times.size() / 2];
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

void check_backend(const BackendOptions& options) {
  if (options.frames_on_gpu && options.kind != BackendKind::cuda)
    throw InputError("frames on the GPU need the back end to be cuda");
  if (options.kind != BackendKind::opencl && (!options.device.empty() || !options.kernel_binary.empty()))
    throw InputError("a device or a kernel binary needs the back end to be opencl");
  if (options.kind != BackendKind::cuda && options.kind != BackendKind::opencl) return;
  const Device device =
      options.kind == BackendKind::cuda ? kernels::cuda_device() : kernels::opencl_devices()[0];
  if (!device.available)
    throw InputError("the {} back end is not available: {}", device.backend, device.description);
}

std::unique_ptr<Filterer> make_filterer(const FilterChain& chain, const ImageFormat& frames,
                                        const BackendOptions& options) {
  check_backend(options);
  kernels::FilterPlan plan(chain, frames);
  if (options.kind == BackendKind::cuda) return kernels::make_cuda_filterer(plan);
  if (options.kind == BackendKind::opencl) return kernels::make_opencl_filterer(plan, options);
  return kernels::make_cpu_filterer(std::move(plan), options);
}

std::unique_ptr<Backend> make_backend(const Calibration& calibration, const FramePool& pool,
                                      const BackendOptions& options) {
  check_backend(options);
  const auto tables = std::make_shared<kernels::Tables>(kernels::Tables::for_frames(
      calibration, pool[0].format, options.method, !options.kernel_binary.empty()));
  if (!options.starts.empty()) tables->start_at(options.starts);
  if (options.kind == BackendKind::opencl)
    return attached(kernels::make_opencl_backend(tables, options), pool);
  if (options.kind == BackendKind::cuda) return attached(kernels::make_cuda_backend(tables, options), pool);

  auto cpu = kernels::make_cpu_backend(tables, options);
  if (options.kind == BackendKind::cpu) return cpu;
  const std::size_t beads = calibration.beads.size();
  const Microseconds cpu_time = time_backend(*cpu, pool, options, beads);
  if (cpu_time < kGpuFloor) return cpu;
  try {
    std::unique_ptr<Backend> gpu;
    if (kernels::cuda_device().available) {
      gpu = attached(kernels::make_cuda_backend(tables, options), pool);
    } else if (beads * calibration.roi_px * calibration.roi_px >= kOpenClFloorPixels &&
               kernels::has_opencl_gpu()) {
      gpu = attached(kernels::make_opencl_backend(tables, options), pool);
    }
    return gpu && time_backend(*gpu, pool, options, beads) < cpu_time ? std::move(gpu) : std::move(cpu);
  } catch (const std::runtime_error&) {
    // Another program may hold the GPU or its memory. Asking for it by name tells why.
    return cpu;
  }
}

void check_formula(const Method& method) {
  const kernels::Formula parsed(method.formula, method.parameters);
}

std::vector<Device> list_devices() {
  std::vector<Device> devices = kernels::opencl_devices();
  devices.insert(devices.begin(), {kernels::cpu_device(), kernels::cuda_device()});
  return devices;
}

}  // namespace beadloop
