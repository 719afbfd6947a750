#include "cuda/cuda_backend.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "cuda/launch.hpp"
#include "cuda/runtime_kernel.hpp"
#include "gpu/source.hpp"

namespace beadloop::kernels {
namespace {

// What a block may use without asking for more.
constexpr std::size_t kSharedBytes = std::size_t{48} * 1024;
constexpr auto kPatience = std::chrono::seconds(10);

void check(cudaError_t error, const char* doing) {
  if (error != cudaSuccess) {
    throw std::runtime_error(fmt::format("CUDA failed while {}: {}", doing, cudaGetErrorString(error)));
  }
}

template <auto kRelease>
struct Releaser {
  void operator()(auto* handle) const { kRelease(handle); }
};
template <class T, auto kRelease>
using Owned = std::unique_ptr<T, Releaser<kRelease>>;
template <class T>
using DeviceArray = Owned<T, cudaFree>;

template <class T>
DeviceArray<T> device_array(std::size_t count) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)), "allocating device memory");
  return DeviceArray<T>(static_cast<T*>(memory));
}

template <class T>
T* device_address(T* host) {
  void* address = nullptr;
  check(cudaHostGetDevicePointer(&address, host, 0), "mapping host memory");
  return static_cast<T*>(address);
}

/// Regions that lie close together share lines. Fetching each of those once, before tracking starts, saves
/// time when the bus is what limits and enough of them are shared.
bool gathering_pays(const Tables& tables, const ImageView& frame) {
  constexpr std::size_t kLineBytes = std::size_t{kLineChunks} * kChunkBytes;
  constexpr std::size_t kLeastLines = 32'768;
  const Job& job = tables.job;
  const std::size_t size = pixel_bytes(tables.format.type);
  std::vector<bool> wanted(frame.stride_bytes / kLineBytes * job.height);
  std::size_t separately = 0;
  for (const Bead& bead : tables.beads) {
    const std::size_t top = region_start(bead.home_y, 0, job.roi, job.height);
    // Beads move, so count the lines of a region that is a little off.
    const std::size_t left = std::max(region_start(bead.home_x, 0, job.roi, job.width) - 1, 0);
    for (std::size_t row = top; row < top + job.roi; ++row) {
      const std::size_t start = row * frame.stride_bytes + left * size;
      for (std::size_t line = start / kLineBytes; line <= (start + job.roi * size - 1) / kLineBytes;
           ++line, ++separately)
        wanted[line] = true;
    }
  }
  return separately > kLeastLines &&
         6 * static_cast<std::size_t>(std::count(wanted.begin(), wanted.end(), true)) < 5 * separately;
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(std::shared_ptr<const Tables> tables) : tables_(std::move(tables)) {
    check(cudaGetDeviceProperties(&device_, 0), "opening the GPU");
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    stream_.reset(stream);

    const std::size_t count = tables_->beads.size();
    void* results = nullptr;
    check(cudaHostAlloc(&results, count * sizeof(Result), cudaHostAllocMapped), "allocating pinned memory");
    results_.reset(static_cast<Result*>(results));
    std::fill_n(results_.get(), count, Result{});
    beads_ = uploaded(tables_->beads);
    floats_ = uploaded(tables_->floats);
    guides_ = uploaded(tables_->guides);
    states_ = uploaded(tables_->first_states);
    copy_ = device_array<std::byte>(frame_bytes());

    arguments_ = {.job = tables_->job,
                  .bead_count = static_cast<int>(count),
                  .beads = beads_.get(),
                  .floats = floats_.get(),
                  .floats_per_bead = tables_->floats_per_bead,
                  .guides = guides_.get(),
                  .guides_per_bead = tables_->guides_per_bead,
                  .scratch_floats = tables_->scratch_floats,
                  .states = states_.get(),
                  .frame_pitch = chunks(FramePool::stride_bytes(tables_->format)),
                  .results = device_address(results_.get())};
    plan_groups();
    if (tables_->formula)
      formula_.emplace(compile_formula_kernel(*tables_, 10 * device_.major + device_.minor));
  }

  ~CudaBackend() override { cudaStreamSynchronize(stream_.get()); }
  CudaBackend(const CudaBackend&) = delete;
  CudaBackend& operator=(const CudaBackend&) = delete;

  [[nodiscard]] std::string description() const override {
    return fmt::format("cuda ({})", &device_.name[0]);
  }

  void attach(const FramePool& pool) override {
    registration_.reset();
    const std::span<std::byte> memory = pool.memory();
    check(cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterMapped),
          "pinning the frame buffers");
    registration_.reset(memory.data());
    pool_on_device_ = device_address(memory.data());
    pool_ = &pool;
    // A GPU that shares the host's memory has no bus. The other methods mostly move the region before they
    // read it.
    if (device_.integrated == 0 && tables_->by_fit() && gathering_pays(*tables_, pool[0])) {
      wanted_lines_ = uploaded(std::vector<unsigned char>(frame_bytes() / kChunkBytes / kLineChunks));
      arguments_.wanted_lines = wanted_lines_.get();
    }
  }

  void track(const ImageView& frame, std::span<Position> positions) override {
    point_at(frame);
    arguments_.stamp = arguments_.stamp % 0xFFFF + 1;
    launch();
    lines_are_marked_ = static_cast<bool>(wanted_lines_);
    for (std::size_t i = 0; i < positions.size(); ++i) positions[i] = tables_->position(i, await(i));
  }

  [[nodiscard]] std::vector<float> parameters() override {
    std::vector<BeadState> states(tables_->beads.size());
    copy(states.data(), states_.get(), states.size() * sizeof(BeadState));
    return tables_->parameters_of(states);
  }

  void reset() override {
    lines_are_marked_ = false;
    copy(states_.get(), tables_->first_states.data(), tables_->beads.size() * sizeof(BeadState));
  }

 private:
  [[nodiscard]] std::size_t frame_bytes() const {
    return FramePool::stride_bytes(tables_->format) * tables_->format.height;
  }

  void copy(void* to, const void* from, std::size_t bytes) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()), "copying tables");
    check(cudaStreamSynchronize(stream_.get()), "copying tables");
  }

  template <class T>
  DeviceArray<T> uploaded(const std::vector<T>& values) {
    DeviceArray<T> array = device_array<T>(values.size());
    copy(array.get(), values.data(), values.size() * sizeof(T));
    return array;
  }

  void launch() {
    if (formula_) {
      // The driver's own calls need this thread to have the context.
      check(cudaSetDevice(0), "starting the tracker");
      formula_->launch(arguments_, groups_, group_size_, shared_bytes_, stream_.get());
      return;
    }
    const void* kernel = built_in_kernel(pixel_bytes(tables_->format.type), tables_->by_fit(), !regions_);
    void* argument = &arguments_;
    check(cudaLaunchKernel(kernel, dim3(groups_), dim3(group_size_), &argument, shared_bytes_, stream_.get()),
          "starting the tracker");
  }

  /// Few beads get many threads each, for latency. Many get few, so that less work is done twice.
  void plan_groups() {
    const Job& job = tables_->job;
    arguments_.region_pitch = region_pitch(*tables_);
    const std::size_t region_bytes = kernels::region_bytes(*tables_);
    const int resident_threads = 512 * device_.multiProcessorCount;
    const int wanted =
        std::max(resident_threads / arguments_.bead_count, static_cast<int>(region_bytes / 40));
    const int busy = job.roi * job.roi / 8;
    group_size_ = std::clamp(static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(wanted, busy)))),
                             32, kMostGroupSize);
    groups_ = arguments_.bead_count;
    shared_bytes_ = (4 * job.terms * job.row_length + kPartialSums + tables_->scratch_floats) * sizeof(float);
    if (shared_bytes_ + region_bytes <= kSharedBytes) {
      shared_bytes_ += region_bytes;
      return;
    }
    groups_ = std::min(groups_, resident_threads / group_size_);
    regions_ = device_array<std::byte>(region_bytes * groups_);
    arguments_.regions = regions_.get();
  }

  /// The kernel reads the regions of a frame in the pool where they lie. Any other frame is copied first.
  void point_at(const ImageView& frame) {
    arguments_.gathered = nullptr;
    const auto offset = pool_ == nullptr ? std::nullopt : pool_->offset_of(frame);
    if (!offset) {
      check(cudaMemcpy2DAsync(copy_.get(), FramePool::stride_bytes(frame.format), frame.data,
                              frame.stride_bytes, frame.format.row_bytes(), frame.format.height,
                              cudaMemcpyHostToDevice, stream_.get()),
            "copying a frame");
      arguments_.frame = copy_.get();
      return;
    }
    arguments_.frame = pool_on_device_ + *offset;
    if (!lines_are_marked_) return;
    arguments_.gathered = copy_.get();
    std::size_t count = frame_bytes() / kChunkBytes;
    std::array<void*, 4> arguments{static_cast<void*>(&arguments_.frame),
                                   static_cast<void*>(&arguments_.gathered),
                                   static_cast<void*>(&arguments_.wanted_lines), &count};
    const dim3 groups((count + kGatherChunks - 1) / kGatherChunks);
    check(cudaLaunchKernel(gather_kernel(), groups, dim3(kMostGroupSize), arguments.data(), 0, stream_.get()),
          "gathering a frame");
  }

  /// Spins on the result itself, which arrives microseconds before the stream would say so.
  Result await(std::size_t bead) {
    Result& slot = results_.get()[bead];
    const std::atomic_ref<int> status(slot.status);
    std::chrono::steady_clock::time_point give_up;
    for (std::uint32_t spins = 1; status.load(std::memory_order_acquire) >> kStampShift != arguments_.stamp;
         ++spins) {
      cpu_relax();
      if (spins % 0x10000 != 0) continue;
      const cudaError_t state = cudaStreamQuery(stream_.get());
      if (state != cudaErrorNotReady) check(state, "tracking");
      const auto now = std::chrono::steady_clock::now();
      if (spins == 0x10000) give_up = now + kPatience;
      if (now > give_up) throw std::runtime_error("the GPU has stopped answering");
    }
    Result result = slot;
    result.status &= (1 << kStampShift) - 1;
    return result;
  }

  std::shared_ptr<const Tables> tables_;
  cudaDeviceProp device_{};
  Owned<CUstream_st, cudaStreamDestroy> stream_;
  Owned<Result, cudaFreeHost> results_;
  DeviceArray<Bead> beads_;
  DeviceArray<float> floats_;
  DeviceArray<Guide> guides_;
  DeviceArray<BeadState> states_;
  DeviceArray<std::byte> regions_;
  DeviceArray<std::byte> copy_;
  DeviceArray<unsigned char> wanted_lines_;
  bool lines_are_marked_ = false;
  const FramePool* pool_ = nullptr;
  std::byte* pool_on_device_ = nullptr;
  Owned<std::byte, cudaHostUnregister> registration_;
  LaunchArguments arguments_{};
  int groups_ = 0;
  int group_size_ = 0;
  std::size_t shared_bytes_ = 0;
  std::optional<RuntimeKernel> formula_;
};

}  // namespace

Device cuda_device() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0)
    return {"cuda", false, "no NVIDIA driver is installed"};
  cudaDeviceProp device{};
  if (const cudaError_t error = cudaGetDeviceProperties(&device, 0); error != cudaSuccess) {
    return {"cuda", false, cudaGetErrorString(error)};
  }
  const std::string name =
      fmt::format("{}, compute capability {}.{}", &device.name[0], device.major, device.minor);
  // This fails if the program holds no code that the GPU can run.
  cudaFuncAttributes attributes{};
  if (const cudaError_t error = cudaFuncGetAttributes(&attributes, built_in_kernel(1, true, true));
      error != cudaSuccess) {
    return {"cuda", false, fmt::format("{}: {}", name, cudaGetErrorString(error))};
  }
  return {"cuda", true, name};
}

std::unique_ptr<Backend> make_cuda_backend(const std::shared_ptr<const Tables>& tables) {
  if (const Device device = cuda_device(); !device.available) {
    throw InputError("the cuda back end is not available: {}", device.description);
  }
  return std::make_unique<CudaBackend>(tables);
}

}  // namespace beadloop::kernels
