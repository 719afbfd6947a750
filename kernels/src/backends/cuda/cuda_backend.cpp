#include "backends/cuda/cuda_backend.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "backends/cuda/gpu_share.hpp"
#include "backends/cuda/launch.hpp"
#include "backends/gpu/source.hpp"

namespace beadloop::kernels {
namespace {

/// Why the program cannot use the current GPU, such as holding no code that it can run.
cudaError_t obstacle() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, built_in_kernel(1, true, false, true));
}

std::string caveat_of(int device) {
  if (attribute(cudaDevAttrCooperativeLaunch, device) == 0)
    return "it cannot keep a kernel waiting, so each frame pays for a launch";
  if (attribute(cudaDevAttrKernelExecTimeout, device) != 0)
    return "it limits a kernel's time, so two frames a second pay for a launch";
  return {};
}

/// Each GPU has a bus of its own, so a further one helps as soon as its share outweighs the fixed costs.
std::vector<int> gpus_for(const Tables& tables, const BackendOptions& options) {
  if (!options.gpus.empty()) return options.gpus;
  if (options.multiprocessors > 0) return {0};
  constexpr std::size_t kLeastPixels = std::size_t{2} << 20;
  const std::size_t worthwhile = tables.beads.size() * tables.job.roi * tables.job.roi / kLeastPixels;
  int count = 0;
  check(cudaGetDeviceCount(&count), "counting the GPUs");
  std::vector<int> gpus{0};
  for (int gpu = 1; gpu < count && gpus.size() < worthwhile; ++gpu) {
    if (cudaSetDevice(gpu) == cudaSuccess && obstacle() == cudaSuccess) gpus.push_back(gpu);
  }
  return gpus;
}

/// Pins a pool for as long as any back end reads it, since CUDA does so only once. Null if that cannot be
/// done.
std::shared_ptr<std::byte> registered(const FramePool& pool) {
  static std::mutex mutex;
  static std::map<std::byte*, int> users;
  const std::span<std::byte> memory = pool.memory();
  const std::scoped_lock lock(mutex);
  if (!users.contains(memory.data())) {
    const cudaError_t error = cudaHostRegister(memory.data(), memory.size(),
                                               cudaHostRegisterMapped | cudaHostRegisterPortable |
                                                   (pool.read_only() ? cudaHostRegisterReadOnly : 0));
    // Another device's memory may be beyond a GPU's reach.
    if (error != cudaSuccess && pool.read_only()) {
      cudaGetLastError();
      return nullptr;
    }
    check(error, "pinning the frame buffers");
  }
  ++users[memory.data()];
  return {memory.data(), [](std::byte* start) {
            const std::scoped_lock again(mutex);
            if (--users[start] > 0) return;
            users.erase(start);
            cudaHostUnregister(start);
          }};
}

/// Counts the back ends that are being made, used or ended. Setting one up or ending it waits for an idle
/// GPU, so a kernel may stay there only while its back end is alone.
class Presence {
 public:
  Presence() { ++count; }
  ~Presence() { --count; }
  Presence(const Presence&) = delete;
  Presence& operator=(const Presence&) = delete;
  [[nodiscard]] static bool alone() { return count.load(std::memory_order_relaxed) == 1; }

 private:
  static inline std::atomic<int> count = 0;
};

class CudaFollower final : public Follower {
 public:
  CudaFollower(std::shared_ptr<const Tables> tables, const BackendOptions& options)
      : tables_(std::move(tables)) {
    const std::vector<int> gpus = gpus_for(*tables_, options);
    const std::size_t beads = tables_->beads.size();
    for (std::size_t i = 0; i < gpus.size(); ++i)
      shares_.emplace_back(gpus[i], *tables_, beads * i / gpus.size(), beads * (i + 1) / gpus.size(),
                           options);
  }

  [[nodiscard]] std::string description() const override {
    return fmt::format("cuda ({}{})", shares_[0].name(),
                       shares_.size() > 1 ? fmt::format(" and {} more", shares_.size() - 1) : "");
  }

  void attach(const FramePool& pool) override {
    for (GpuShare& share : shares_) share.detach();
    registration_ = pool.aligned_to(kChunkBytes) ? registered(pool) : nullptr;
    if (!registration_) return;
    for (GpuShare& share : shares_) share.attach(pool);
  }

  void lead(std::size_t bead, const Lead& lead) override {
    std::ranges::upper_bound(shares_, bead, {}, &GpuShare::end)->lead(bead, lead);
  }

  void start(const ImageView& frame, std::span<Finding> findings) override {
    findings_ = findings;
    ready_ = 0;
    for (GpuShare& share : shares_) share.start(frame, Presence::alone());
  }

  std::size_t finish(std::size_t least) override {
    for (GpuShare& share : shares_) {
      ready_ = share.take(ready_, least, findings_);
      if (ready_ < share.end()) break;
    }
    return ready_;
  }

  [[nodiscard]] std::vector<float> parameters() override {
    std::vector<BeadState> states(tables_->beads.size());
    for (GpuShare& share : shares_) share.read_states(states);
    return tables_->parameters_of(states);
  }

  void reset() override {
    for (GpuShare& share : shares_) share.reset();
  }

 private:
  Presence presence_;
  std::shared_ptr<const Tables> tables_;
  std::shared_ptr<std::byte> registration_;
  std::deque<GpuShare> shares_;
  std::span<Finding> findings_;
  std::size_t ready_ = 0;
};

class CudaFilterer final : public Filterer {
 public:
  explicit CudaFilterer(const FilterPlan& plan)
      : format_(plan.filtered),
        frame_(device_array<std::byte>(FramePool::stride_bytes(plan.sensor) * plan.sensor.height)),
        constants_(device_array<float>(plan.constants.size())),
        filters_(plan, frame_.get(), constants_.get(), stream_.get()) {
    check(cudaMemcpyAsync(constants_.get(), plan.constants.data(), std::span(plan.constants).size_bytes(),
                          cudaMemcpyHostToDevice, stream_.get()),
          "copying tables");
    wait();
  }

  [[nodiscard]] std::string description() const override {
    cudaDeviceProp device{};
    check(cudaGetDeviceProperties(&device, 0), "opening the GPU");
    return fmt::format("cuda ({})", &device.name[0]);
  }
  [[nodiscard]] ImageFormat format() const override { return format_; }

  void load(const ImageView& frame) override { enqueue_frame(frame, frame_.get(), stream_.get()); }

  void run(int times) override {
    for (int i = 0; i < times; ++i) filters_.enqueue();
    wait();
  }

  void fetch(const MutableImageView& into) override {
    check(cudaMemcpy2DAsync(into.data, into.stride_bytes, filters_.result(), format_.row_bytes(),
                            format_.row_bytes(), format_.height, cudaMemcpyDeviceToHost, stream_.get()),
          "copying a frame");
    wait();
  }

 private:
  void wait() { check(cudaStreamSynchronize(stream_.get()), "filtering"); }

  ImageFormat format_;
  Stream stream_ = make_stream();
  DeviceArray<std::byte> frame_;
  DeviceArray<float> constants_;
  CudaFrameFilters filters_;
};

}  // namespace

std::unique_ptr<Filterer> make_cuda_filterer(const FilterPlan& plan) {
  return std::make_unique<CudaFilterer>(plan);
}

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
  if (const cudaError_t error = obstacle(); error != cudaSuccess) {
    return {"cuda", false, fmt::format("{}: {}", name, cudaGetErrorString(error))};
  }
  return {"cuda", true, name, caveat_of(0)};
}

std::unique_ptr<Follower> make_cuda_follower(const std::shared_ptr<const Tables>& tables,
                                             const BackendOptions& options) {
  return std::make_unique<CudaFollower>(tables, options);
}

}  // namespace beadloop::kernels
