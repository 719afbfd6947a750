#include "cuda/cuda_backend.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "cuda/launch.hpp"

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

int chunks(std::size_t bytes) {
  return static_cast<int>((bytes + kChunkBytes - 1) / kChunkBytes);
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
    splines_ = uploaded(tables_->splines);
    guides_ = uploaded(tables_->guides);
    states_ = uploaded(tables_->first_states);
    copy_pitch_ = chunks(tables_->format.row_bytes());
    copy_ = device_array<std::byte>(std::size_t{kChunkBytes} * copy_pitch_ * tables_->format.height);

    arguments_ = {.job = tables_->job,
                  .bead_count = static_cast<int>(count),
                  .beads = beads_.get(),
                  .splines = splines_.get(),
                  .splines_per_bead = tables_->splines_per_bead(),
                  .guides = guides_.get(),
                  .guides_per_bead = tables_->guides_per_bead(),
                  .states = states_.get(),
                  .results = device_address(results_.get())};
    plan_groups();
  }

  ~CudaBackend() override { cudaStreamSynchronize(stream_.get()); }
  CudaBackend(const CudaBackend&) = delete;
  CudaBackend& operator=(const CudaBackend&) = delete;

  [[nodiscard]] std::string description() const override {
    return fmt::format("cuda ({})", &device_.name[0]);
  }

  void attach(const FramePool& pool) override {
    registration_.reset();
    pool_ = pool.memory();
    check(cudaHostRegister(pool_.data(), pool_.size(), cudaHostRegisterMapped), "pinning the frame buffers");
    registration_.reset(pool_.data());
    pool_on_device_ = device_address(pool_.data());
  }

  void track(const ImageView& frame, std::span<Position> positions) override {
    point_at(frame);
    arguments_.stamp = arguments_.stamp % 0xFFFF + 1;
    check(launch_tracker(arguments_, pixel_bytes(frame.format.type), groups_, group_size_, stream_.get()),
          "starting the tracker");
    for (std::size_t i = 0; i < positions.size(); ++i) positions[i] = tables_->position(i, await(i));
  }

  void reset() override { upload(tables_->first_states, states_.get()); }

 private:
  template <class T>
  void upload(const std::vector<T>& values, T* to) {
    check(
        cudaMemcpyAsync(to, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice, stream_.get()),
        "copying tables");
    check(cudaStreamSynchronize(stream_.get()), "copying tables");
  }

  template <class T>
  DeviceArray<T> uploaded(const std::vector<T>& values) {
    DeviceArray<T> array = device_array<T>(values.size());
    upload(values, array.get());
    return array;
  }

  /// Few beads get many threads each, for latency. Many get few, so that less work is done twice.
  void plan_groups() {
    const Job& job = tables_->job;
    // A region may start anywhere in a chunk, and an odd pitch spreads its rows over the memory banks.
    arguments_.region_pitch = (chunks(job.roi * pixel_bytes(tables_->format.type)) + 1) | 1;
    const std::size_t region_bytes = std::size_t{kChunkBytes} * arguments_.region_pitch * job.roi;
    const int resident_threads = 512 * device_.multiProcessorCount;
    const int wanted =
        std::max(resident_threads / arguments_.bead_count, static_cast<int>(region_bytes / 40));
    const int busy = job.roi * job.roi / 8;
    group_size_ = std::clamp(static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(wanted, busy)))),
                             32, kMostGroupSize);
    groups_ = arguments_.bead_count;
    if (region_bytes + shared_table_bytes(job) > kSharedBytes) {
      groups_ = std::min(groups_, resident_threads / group_size_);
      regions_ = device_array<std::byte>(region_bytes * groups_);
      arguments_.regions = regions_.get();
    }
  }

  /// The kernel reads the regions of a frame in the pool where they lie. Any other frame is copied first.
  void point_at(const ImageView& frame) {
    const bool pooled = std::less_equal<>()(pool_.data(), frame.data) &&
                        std::less<>()(frame.data, pool_.data() + pool_.size());
    if (pooled && (frame.data - pool_.data()) % kChunkBytes == 0) {
      arguments_.frame = pool_on_device_ + (frame.data - pool_.data());
      arguments_.frame_pitch = chunks(frame.stride_bytes);
      return;
    }
    check(cudaMemcpy2DAsync(copy_.get(), std::size_t{kChunkBytes} * copy_pitch_, frame.data,
                            frame.stride_bytes, frame.format.row_bytes(), frame.format.height,
                            cudaMemcpyHostToDevice, stream_.get()),
          "copying a frame");
    arguments_.frame = copy_.get();
    arguments_.frame_pitch = copy_pitch_;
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
  DeviceArray<float> splines_;
  DeviceArray<Guide> guides_;
  DeviceArray<BeadState> states_;
  DeviceArray<std::byte> regions_;
  DeviceArray<std::byte> copy_;
  int copy_pitch_ = 0;
  std::span<std::byte> pool_;
  std::byte* pool_on_device_ = nullptr;
  Owned<std::byte, cudaHostUnregister> registration_;
  LaunchArguments arguments_{};
  int groups_ = 0;
  int group_size_ = 0;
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
  if (const cudaError_t error = probe_tracker(); error != cudaSuccess) {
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
