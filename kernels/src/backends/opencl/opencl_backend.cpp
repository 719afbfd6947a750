#include "backends/opencl/opencl_backend.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "backends/gpu/source.hpp"
#include "backends/opencl/device.hpp"
#include "backends/opencl/frame_filters.hpp"
#include "backends/opencl/program.hpp"
#include "backends/opencl/results.hpp"

namespace beadloop::kernels {
namespace {

class OpenClFollower final : public Follower {
 public:
  OpenClFollower(std::shared_ptr<const Tables> tables, const BackendOptions& options)
      : tables_(std::move(tables)),
        cl_(options, tables_->format),
        plan_(plan_opencl_groups(*tables_,
                                 static_cast<int>(cl_.device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()),
                                 is_gpu(cl_.device) && options.kernel_binary.empty())),
        live_(options.live),
        results_(cl_, tables_->beads.size()),
        leads_(tables_->first_leads),
        leads_on_device_(cl_.holding(leads_)) {
    const KernelText text(*tables_, plan_);
    kernel_ =
        options.kernel_binary.empty()
            ? cl::Kernel(build_program(cl_.context, cl_.device, text.name, text.source), text.name.c_str())
            : about_file(options.kernel_binary, [&] { return kernel_in(*cl_.binary, text); });
    states_ = cl_.holding(tables_->first_states);
    const cl::Buffer regions(cl_.context, CL_MEM_READ_WRITE,
                             plan_.room_is_local ? kChunkBytes : plan_.groups * region_bytes(*tables_));
    const auto floats = [&](std::size_t count) {
      return cl::Buffer(cl_.context, CL_MEM_READ_WRITE, (count + 1) * sizeof(float));
    };
    const std::size_t scratch_pitch = tables_->by_fit() ? scratch_bytes(*tables_) / sizeof(float) : 0;
    const cl::Buffer job = cl_.holding(std::vector{tables_->job});
    const cl::Buffer beads = cl_.holding(tables_->beads);
    const cl::Buffer table = cl_.holding(tables_->floats);
    const cl::Buffer memory = floats(tables_->memory_floats());
    const cl::Buffer scratches = floats(plan_.groups * scratch_pitch);
    constants_ = {job, beads, table, memory, scratches, regions};
    set_arguments(kernel_, 0, job, static_cast<cl_int>(results_.size()), beads, table, leads_on_device_,
                  states_, memory, scratches, tables_->scratch_floats, static_cast<cl_int>(scratch_pitch),
                  regions, results_.on_device());
    if (tables_->filters) set_up_filters(*tables_->filters);
  }

  [[nodiscard]] std::string description() const override { return cl_.description(); }

  void attach(const FramePool& pool) override {
    const std::span<std::byte> memory = pool.memory();
    pool_ = nullptr;
    if (frame_filters_ || pool.read_only() || !pool.aligned_to(kChunkBytes) ||
        memory.size() > cl_.device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>())
      return;
    with_opencl([&] {
      pool_buffer_ =
          cl::Buffer(cl_.context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, memory.size(), memory.data());
    });
    pool_ = &pool;
  }

  void lead(std::size_t bead, const Lead& lead) override {
    leads_[bead] = lead;
    leads_changed_ = true;
  }

  void start(const ImageView& frame, std::span<Finding> findings) override {
    with_opencl([&] {
      if (std::exchange(leads_changed_, false))
        cl_.queue.enqueueWriteBuffer(leads_on_device_, CL_FALSE, 0, std::span(leads_).size_bytes(),
                                     leads_.data());
      hand_over(frame);
      cl_.queue.enqueueNDRangeKernel(kernel_, cl::NullRange,
                                     cl::NDRange(static_cast<std::size_t>(plan_.groups) * plan_.group_size),
                                     cl::NDRange(plan_.group_size));
      results_.fetch(live_);
    });
    std::ranges::copy(results_.values(), findings.begin());
  }

  std::size_t finish(std::size_t /*least*/) override { return results_.size(); }

  [[nodiscard]] std::vector<float> parameters() override {
    std::vector<BeadState> states(results_.size());
    with_opencl([&] {
      cl_.queue.enqueueReadBuffer(states_, CL_TRUE, 0, states.size() * sizeof(BeadState), states.data());
    });
    return tables_->parameters_of(states);
  }

  void reset() override {
    with_opencl([&] { cl_.upload(tables_->first_states, states_); });
  }

 private:
  static constexpr int kFirstFrameArgument = 12;
  static constexpr int kFirstFilterArgument = 15;

  void set_up_filters(const FilterPlan& plan) {
    const cl::Buffer passes = cl_.holding(plan.passes);
    const cl::Buffer constants = cl_.holding(plan.constants);
    const cl::Buffer patches(cl_.context, CL_MEM_READ_WRITE, (plan_.patch_floats + 1) * sizeof(float));
    constants_.insert(constants_.end(), {passes, constants, patches});
    if (tables_->filters_whole_frames()) frame_filters_.emplace(plan, cl_.frame, constants, cl_.queue);
    set_arguments(kernel_, kFirstFilterArgument, plan.job, passes, constants, patches,
                  frame_filters_ ? frame_filters_->result() : constants);
  }

  /// Writing a buffer from its own host memory tells the driver that the pixels have changed. One that shares
  /// memory with the host has nothing to copy.
  void hand_over(const ImageView& frame) {
    if (const auto index = pool_ == nullptr ? std::nullopt : pool_->index_of(frame)) {
      const std::size_t offset = *index * pool_->layout().buffer_bytes;
      cl_.queue.enqueueWriteBuffer(pool_buffer_, CL_FALSE, offset, frame.stride_bytes * frame.format.height,
                                   frame.data);
      set_arguments(kernel_, kFirstFrameArgument, pool_buffer_, cl_ulong{offset / kChunkBytes},
                    chunks(frame.stride_bytes));
      return;
    }
    cl_.enqueue_frame(frame);
    if (frame_filters_) frame_filters_->enqueue();
    set_arguments(kernel_, kFirstFrameArgument, cl_.frame, cl_ulong{0},
                  chunks(FramePool::stride_bytes(tables_->format)));
  }

  std::shared_ptr<const Tables> tables_;
  OpenClDevice cl_;
  GroupPlan plan_;
  bool live_;
  OpenClResults results_;
  std::vector<Lead> leads_;
  cl::Buffer leads_on_device_;
  bool leads_changed_ = false;
  cl::Kernel kernel_;
  std::vector<cl::Buffer> constants_;
  cl::Buffer states_;
  std::optional<OpenClFrameFilters> frame_filters_;
  const FramePool* pool_ = nullptr;
  cl::Buffer pool_buffer_;
};

class OpenClFilterer final : public Filterer {
 public:
  OpenClFilterer(const FilterPlan& plan, const BackendOptions& options)
      : format_(plan.filtered),
        cl_({.device = options.device}, plan.sensor),
        filters_(plan, cl_.frame, cl_.holding(plan.constants), cl_.queue) {}

  [[nodiscard]] std::string description() const override { return cl_.description(); }
  [[nodiscard]] ImageFormat format() const override { return format_; }

  void load(const ImageView& frame) override {
    with_opencl([&] { cl_.enqueue_frame(frame); });
  }

  void run(int times) override {
    with_opencl([&] {
      for (int i = 0; i < times; ++i) filters_.enqueue();
      cl_.queue.finish();
    });
  }

  void fetch(const MutableImageView& into) override {
    with_opencl([&] {
      cl_.queue.enqueueReadBufferRect(filters_.result(), CL_TRUE, {0, 0, 0}, {0, 0, 0},
                                      {format_.row_bytes(), static_cast<std::size_t>(format_.height), 1},
                                      format_.row_bytes(), 0, into.stride_bytes, 0, into.data);
    });
  }

 private:
  ImageFormat format_;
  OpenClDevice cl_;
  OpenClFrameFilters filters_;
};

}  // namespace

std::unique_ptr<Filterer> make_opencl_filterer(const FilterPlan& plan, const BackendOptions& options) {
  return with_opencl([&] { return std::make_unique<OpenClFilterer>(plan, options); });
}

std::unique_ptr<Follower> make_opencl_follower(const std::shared_ptr<const Tables>& tables,
                                               const BackendOptions& options) {
  return with_opencl([&] { return std::make_unique<OpenClFollower>(tables, options); });
}

std::vector<Device> opencl_devices() {
  return with_opencl([] {
    std::vector<Device> list;
    for (const cl::Device& device : all_opencl_devices()) {
      list.push_back(
          {"opencl", true, fmt::format("device {}: {}", list.size(), device.getInfo<CL_DEVICE_NAME>())});
    }
    if (list.empty()) list.push_back({"opencl", false, "no OpenCL driver with a device is installed"});
    return list;
  });
}

bool has_opencl_gpu() {
  return with_opencl([] {
    const std::vector<cl::Device> devices = all_opencl_devices();
    return !devices.empty() && is_gpu(devices[0]);
  });
}

}  // namespace beadloop::kernels
