#include "opencl/opencl_backend.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "gpu/source.hpp"
#include "opencl/program.hpp"

namespace beadloop::kernels {
namespace {

constexpr int kGpuGroupSize = 64;

bool is(const cl::Device& device, cl_device_type type) {
  return (device.getInfo<CL_DEVICE_TYPE>() & type) != 0;
}

/// GPUs and accelerators first.
std::vector<cl::Device> all_devices() {
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::vector<cl::Device> devices;
  std::vector<cl::Device> processors;
  for (const cl::Platform& platform : platforms) {
    if (clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    std::vector<cl::Device> own;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &own);
    for (const cl::Device& device : own)
      (device.getInfo<CL_DEVICE_TYPE>() == CL_DEVICE_TYPE_CPU ? processors : devices).push_back(device);
  }
  devices.insert(devices.end(), processors.begin(), processors.end());
  return devices;
}

cl::Device choose_device(const std::string& wanted) {
  const std::vector<cl::Device> devices = all_devices();
  if (devices.empty())
    throw InputError("the opencl back end is not available: {}", opencl_devices()[0].description);
  const bool by_index = wanted.find_first_not_of("0123456789") == std::string::npos;
  std::vector<std::string> choices;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const std::string name = devices[i].getInfo<CL_DEVICE_NAME>();
    if (by_index ? wanted.empty() || wanted == std::to_string(i) : boost::icontains(name, wanted))
      return devices[i];
    choices.push_back(fmt::format("{}: {}", i, name));
  }
  throw InputError("no OpenCL device matches '{}'; the devices are {}", wanted, fmt::join(choices, "; "));
}

class OpenClBackend final : public Backend {
 public:
  OpenClBackend(std::shared_ptr<const Tables> tables, const BackendOptions& options)
      : tables_(std::move(tables)),
        device_(choose_device(options.device)),
        context_(device_),
        queue_(context_, device_),
        group_size_(is(device_, CL_DEVICE_TYPE_GPU) && options.kernel_binary.empty() ? kGpuGroupSize : 1),
        groups_(tables_->beads.size()),
        results_(tables_->beads.size()) {
    const KernelText text(*tables_, group_size_);
    kernel_ = options.kernel_binary.empty() ? build_kernel(context_, device_, text)
                                            : load_kernel(context_, device_, text, options.kernel_binary);
    if (!text.region_is_local)
      groups_ =
          std::min<std::size_t>(groups_, std::size_t{8} * device_.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>());
    states_ = holding(tables_->first_states);
    results_buffer_ = holding(results_);
    copy_ = cl::Buffer(context_, CL_MEM_READ_ONLY,
                       FramePool::stride_bytes(tables_->format) * tables_->format.height);
    const cl::Buffer regions(context_, CL_MEM_READ_WRITE,
                             text.region_is_local ? kChunkBytes : groups_ * region_bytes(*tables_));
    constants_ = {holding(std::vector{tables_->job}), holding(tables_->beads), holding(tables_->floats),
                  holding(tables_->guides), regions};
    set_arguments(0, constants_[0], static_cast<cl_int>(results_.size()), constants_[1], constants_[2],
                  tables_->floats_per_bead, constants_[3], tables_->guides_per_bead, states_, regions,
                  results_buffer_);
  }

  [[nodiscard]] std::string description() const override {
    return fmt::format("opencl ({})", device_.getInfo<CL_DEVICE_NAME>());
  }

  void attach(const FramePool& pool) override {
    const std::span<std::byte> memory = pool.memory();
    if (memory.size() > device_.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()) return;
    with_opencl([&] {
      pool_buffer_ =
          cl::Buffer(context_, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, memory.size(), memory.data());
    });
    pool_ = &pool;
  }

  void start(const ImageView& frame, std::span<Position> positions) override {
    with_opencl([&] {
      hand_over(frame);
      queue_.enqueueNDRangeKernel(kernel_, cl::NullRange, cl::NDRange(groups_ * group_size_),
                                  cl::NDRange(group_size_));
      queue_.enqueueReadBuffer(results_buffer_, CL_TRUE, 0, results_.size() * sizeof(Result),
                               results_.data());
    });
    for (std::size_t i = 0; i < positions.size(); ++i) positions[i] = tables_->position(i, results_[i]);
  }

  std::size_t finish(std::size_t /*least*/) override { return results_.size(); }

  [[nodiscard]] std::vector<float> parameters() override {
    std::vector<BeadState> states(results_.size());
    with_opencl([&] {
      queue_.enqueueReadBuffer(states_, CL_TRUE, 0, states.size() * sizeof(BeadState), states.data());
    });
    return tables_->parameters_of(states);
  }

  void reset() override {
    with_opencl([&] { upload(tables_->first_states, states_); });
  }

 private:
  static constexpr int kFirstFrameArgument = 10;

  template <class T>
  void upload(const std::vector<T>& values, const cl::Buffer& to) {
    queue_.enqueueWriteBuffer(to, CL_TRUE, 0, values.size() * sizeof(T), values.data());
  }

  template <class T>
  cl::Buffer holding(const std::vector<T>& values) {
    cl::Buffer buffer(context_, CL_MEM_READ_WRITE, values.size() * sizeof(T));
    upload(values, buffer);
    return buffer;
  }

  void set_arguments(int index, const auto&... values) { (kernel_.setArg(index++, values), ...); }

  /// Writing a buffer from its own host memory tells the driver that the pixels have changed. One that shares
  /// memory with the host has nothing to copy.
  void hand_over(const ImageView& frame) {
    if (const auto offset = pool_ == nullptr ? std::nullopt : pool_->offset_of(frame)) {
      queue_.enqueueWriteBuffer(pool_buffer_, CL_FALSE, *offset, frame.stride_bytes * frame.format.height,
                                frame.data);
      set_arguments(kFirstFrameArgument, pool_buffer_, cl_ulong{*offset / kChunkBytes},
                    chunks(frame.stride_bytes));
      return;
    }
    queue_.enqueueWriteBufferRect(
        copy_, CL_FALSE, {0, 0, 0}, {0, 0, 0},
        {frame.format.row_bytes(), static_cast<std::size_t>(frame.format.height), 1},
        FramePool::stride_bytes(tables_->format), 0, frame.stride_bytes, 0, frame.data);
    set_arguments(kFirstFrameArgument, copy_, cl_ulong{0}, chunks(FramePool::stride_bytes(tables_->format)));
  }

  std::shared_ptr<const Tables> tables_;
  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
  int group_size_;
  std::size_t groups_;
  std::vector<Result> results_;
  cl::Kernel kernel_;
  std::vector<cl::Buffer> constants_;
  cl::Buffer states_;
  cl::Buffer results_buffer_;
  cl::Buffer copy_;
  const FramePool* pool_ = nullptr;
  cl::Buffer pool_buffer_;
};

}  // namespace

std::unique_ptr<Backend> make_opencl_backend(const std::shared_ptr<const Tables>& tables,
                                             const BackendOptions& options) {
  return with_opencl([&] { return std::make_unique<OpenClBackend>(tables, options); });
}

std::vector<Device> opencl_devices() {
  return with_opencl([] {
    std::vector<Device> list;
    for (const cl::Device& device : all_devices()) {
      list.push_back(
          {"opencl", true, fmt::format("device {}: {}", list.size(), device.getInfo<CL_DEVICE_NAME>())});
    }
    if (list.empty()) list.push_back({"opencl", false, "no OpenCL driver with a device is installed"});
    return list;
  });
}

bool has_opencl_gpu() {
  return with_opencl([] {
    const std::vector<cl::Device> devices = all_devices();
    return !devices.empty() && is(devices[0], CL_DEVICE_TYPE_GPU);
  });
}

}  // namespace beadloop::kernels
