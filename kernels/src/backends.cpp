#include "kernels/backends.hpp"

#include <algorithm>
#include <chrono>

#include "backends/choice.hpp"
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
Microseconds time_follower(kernels::Follower& follower, const FramePool& pool, const BackendOptions& options,
                           std::size_t beads) {
  constexpr int kMostTrials = 21;
  const auto enough = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  std::vector<kernels::Finding> findings(beads);
  std::vector<Microseconds> times;
  for (int i = 0; i < 3 || (i < kMostTrials && std::chrono::steady_clock::now() < enough); ++i) {
    const auto start = std::chrono::steady_clock::now();
    follower.start(options.sample.value_or(pool[i % pool.size()]), findings);
    follower.finish(beads);
    times.emplace_back(std::chrono::steady_clock::now() - start);
  }
  follower.reset();
  std::ranges::sort(times);
  return times[times.size() / 2];
}

std::unique_ptr<kernels::Follower> attached(std::unique_ptr<kernels::Follower> follower,
                                            const FramePool& pool) {
  follower->attach(pool);
  return follower;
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
  if (options.multiprocessors > 0 && options.kind != BackendKind::cuda)
    throw InputError("a number of multiprocessors needs the back end to be cuda");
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

std::unique_ptr<kernels::Follower> kernels::make_device_follower(const std::shared_ptr<const Tables>& tables,
                                                                 const FramePool& pool,
                                                                 const BackendOptions& options) {
  if (options.kind == BackendKind::opencl) return attached(make_opencl_follower(tables, options), pool);
  if (options.kind == BackendKind::cuda) return attached(make_cuda_follower(tables, options), pool);

  if (options.kind == BackendKind::cpu) return nullptr;
  CpuFollower cpu({std::make_shared<CpuBeads>(tables)}, options);
  const std::size_t beads = tables->beads.size();
  const Microseconds cpu_time = time_follower(cpu, pool, options, beads);
  if (cpu_time < kGpuFloor) return nullptr;
  try {
    std::unique_ptr<Follower> gpu;
    if (kernels::cuda_device().available) {
      gpu = attached(make_cuda_follower(tables, options), pool);
    } else if (beads * tables->job.roi * tables->job.roi >= kOpenClFloorPixels && kernels::has_opencl_gpu()) {
      gpu = attached(make_opencl_follower(tables, options), pool);
    }
    return gpu && time_follower(*gpu, pool, options, beads) < cpu_time ? std::move(gpu) : nullptr;
  } catch (const std::runtime_error&) {
    // Another program may hold the GPU or its memory. Asking for it by name tells why.
    return nullptr;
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
